/* SPDX-License-Identifier: MIT */
{
  global: ggml_backend_init;
  local: *;
};
