/* SPDX-License-Identifier: MIT */
/* The C interface between QEMU's model-bridge device and a model in a shared library. */
#ifndef USERSPACE_SIM_SOC_MODEL_ABI_H_
#define USERSPACE_SIM_SOC_MODEL_ABI_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What the machine offers the model. Functions that return int give 0 on success. */
struct model_host {
  void* context;
  int (*dma)(void* context, uint64_t address, void* bytes, uint64_t size, int is_write);
  void (*set_irq)(void* context, int spi, int level);
  /* Guest time. It stands still while the model's timer function runs. */
  int64_t (*now_ns)(void* context);
  /* Replaces the earlier deadline, if there is one. */
  void (*set_timer)(void* context, int64_t deadline_ns);
};

/* What the model offers the machine. A failed access is a bus error in the guest. */
struct model {
  void* context;
  int (*read)(void* context, uint64_t address, uint32_t* value);
  int (*write)(void* context, uint64_t address, uint32_t value);
  void (*timer)(void* context);
};

/* The library's one symbol. `host` outlives the model; `options` is the device's property. */
int model_create(const struct model_host* host, const char* options, struct model* model);

#ifdef __cplusplus
}
#endif

#endif /* USERSPACE_SIM_SOC_MODEL_ABI_H_ */
