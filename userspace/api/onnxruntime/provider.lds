/* SPDX-License-Identifier: MIT */
{
  global: CreateEpFactories; ReleaseEpFactory;
  local: *;
};
