/* SPDX-License-Identifier: MIT */
{
  global: rocket_*;
  local: *;
};
