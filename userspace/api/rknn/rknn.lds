/* SPDX-License-Identifier: MIT */
{
  global: rknn_*;
  local: *;
};
