// SPDX-License-Identifier: MIT
// fmt's out-of-line half. Debian ships it only as a shared library, and board programs are static.
#include <fmt/format-inl.h>

template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl<char>(locale_ref) -> char;
