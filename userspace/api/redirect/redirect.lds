/* SPDX-License-Identifier: MIT */
{
  global: la_version; la_objsearch;
  local: *;
};
