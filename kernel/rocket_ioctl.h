/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_IOCTL_H
#define ROCKET_IOCTL_H

#include <drm/drm_drv.h>

extern const struct drm_driver rocket_drm_driver;

#endif
