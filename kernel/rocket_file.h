/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_FILE_H
#define ROCKET_FILE_H

struct drm_device;
struct drm_file;
struct drm_printer;

int rocket_file_open(struct drm_device *drm, struct drm_file *file);
void rocket_file_drain(struct drm_file *file);
void rocket_file_close(struct drm_device *drm, struct drm_file *file);
void rocket_file_show_fdinfo(struct drm_printer *p, struct drm_file *file);

#endif
