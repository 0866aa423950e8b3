/* SPDX-License-Identifier: MIT */
{
  global: OrtGetApiBase;
  local: *;
};
