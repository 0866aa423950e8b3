/* SPDX-License-Identifier: MIT */
{
  global: tflite_plugin_create_delegate; tflite_plugin_destroy_delegate;
  local: *;
};
