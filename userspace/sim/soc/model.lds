/* SPDX-License-Identifier: MIT */
{
  global: model_create;
  local: *;
};
