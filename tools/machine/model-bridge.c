/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A QEMU device that lends a register window, interrupt lines, DMA and a timer to a model in a
 * shared library, so that changing the model needs no new QEMU.
 */
#include "qemu/osdep.h"

#include <dlfcn.h>

#include "exec/address-spaces.h"
#include "hw/intc/arm_gic_common.h"
#include "hw/irq.h"
#include "hw/qdev-properties.h"
#include "model_abi.h"
#include "qapi/error.h"
#include "qemu/timer.h"
#include "sysemu/cpu-timers.h"

typedef struct {
  DeviceState parent;
  char* library;
  char* options;
  uint64_t base;
  uint64_t size;
  MemoryRegion window;
  DeviceState* gic;
  QEMUTimer* timer;
  struct model_host host;
  struct model model;
} Bridge;

static MemTxResult window_read(void* opaque, hwaddr offset, uint64_t* data, unsigned size,
                               MemTxAttrs attrs) {
  Bridge* bridge = opaque;
  uint32_t value = 0;
  int failed = bridge->model.read(bridge->model.context, bridge->base + offset, &value);

  *data = value;
  return failed ? MEMTX_ERROR : MEMTX_OK;
}

static MemTxResult window_write(void* opaque, hwaddr offset, uint64_t data, unsigned size,
                                MemTxAttrs attrs) {
  Bridge* bridge = opaque;
  int failed = bridge->model.write(bridge->model.context, bridge->base + offset, data);

  return failed ? MEMTX_ERROR : MEMTX_OK;
}

static const MemoryRegionOps window_ops = {
    .read_with_attrs = window_read,
    .write_with_attrs = window_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = {.min_access_size = 4, .max_access_size = 4},
};

/* Guest time stops while the model computes, or a slow host would trip the driver's timeout. */
static void run_model_timer(void* opaque) {
  Bridge* bridge = opaque;

  cpu_disable_ticks();
  bridge->model.timer(bridge->model.context);
  cpu_enable_ticks();
}

static int host_dma(void* opaque, uint64_t address, void* bytes, uint64_t size, int is_write) {
  return address_space_rw(&address_space_memory, address, MEMTXATTRS_UNSPECIFIED, bytes, size,
                          is_write) != MEMTX_OK;
}

static void host_set_irq(void* opaque, int spi, int level) {
  Bridge* bridge = opaque;

  qemu_set_irq(qdev_get_gpio_in(bridge->gic, spi), level);
}

static int64_t host_now_ns(void* opaque) { return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL); }

static void host_set_timer(void* opaque, int64_t deadline_ns) {
  Bridge* bridge = opaque;

  timer_mod(bridge->timer, deadline_ns);
}

static void bridge_realize(DeviceState* device, Error** errp) {
  Bridge* bridge = (Bridge*)device;
  typeof(model_create)* create;
  void* library;

  bridge->gic = DEVICE(object_resolve_path_type("", TYPE_ARM_GIC_COMMON, NULL));
  if (!bridge->gic || !bridge->library || !bridge->size) {
    error_setg(errp, "needs a GICv2 and the properties library, base and size");
    return;
  }
  library = dlopen(bridge->library, RTLD_NOW);
  create = library ? dlsym(library, "model_create") : NULL;
  if (!create) {
    error_setg(errp, "%s", dlerror());
    return;
  }
  bridge->timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, run_model_timer, bridge);
  bridge->host = (struct model_host){bridge, host_dma, host_set_irq, host_now_ns, host_set_timer};
  if (create(&bridge->host, bridge->options ?: "", &bridge->model)) {
    error_setg(errp, "the model refused to start");
    return;
  }
  memory_region_init_io(&bridge->window, OBJECT(device), &window_ops, bridge, "model",
                        bridge->size);
  /* Priority 1: the SoC's addresses lie inside the virt machine's PCIe window. */
  memory_region_add_subregion_overlap(get_system_memory(), bridge->base, &bridge->window, 1);
}

static Property bridge_properties[] = {
    DEFINE_PROP_STRING("library", Bridge, library),
    DEFINE_PROP_STRING("options", Bridge, options),
    DEFINE_PROP_UINT64("base", Bridge, base, 0),
    DEFINE_PROP_UINT64("size", Bridge, size, 0),
    DEFINE_PROP_END_OF_LIST(),
};

static void bridge_class_init(ObjectClass* class, void* data) {
  DEVICE_CLASS(class)->realize = bridge_realize;
  device_class_set_props(DEVICE_CLASS(class), bridge_properties);
}

static const TypeInfo bridge_info = {
    .name = "model-bridge",
    .parent = TYPE_DEVICE,
    .instance_size = sizeof(Bridge),
    .class_init = bridge_class_init,
};

static void bridge_register(void) { type_register_static(&bridge_info); }

type_init(bridge_register)
