/* SPDX-License-Identifier: MIT */
/* The C interface of librocket_npu.so. */
#ifndef ROCKET_NPU_H_
#define ROCKET_NPU_H_

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A network, compiled and bound to a device. For one thread at a time. */
typedef struct rocket_session rocket_session;

typedef enum {
  ROCKET_OK = 0,
  ROCKET_ERROR_INPUT = 1,       /* A file or an argument is wrong. */
  ROCKET_ERROR_UNSUPPORTED = 2, /* The model is valid, but cannot be run. */
  ROCKET_ERROR_DEVICE = 3,      /* The NPU cannot be used, or a job failed. */
  ROCKET_ERROR_INTERNAL = 4     /* Out of memory, or a fault in the library. */
} rocket_status;

#define ROCKET_ANY_CORE (-1)

/* What went wrong in this thread's latest failed call. Valid until its next failure. */
const char* rocket_last_error(void);

/*
 * `device` is "auto", "sim", the path of a node, or NULL for $ROCKET_DEVICE and else "auto".
 * "auto" never falls back to the sim.
 */
rocket_status rocket_session_open(const char* model_path, const char* device, int core,
                                  rocket_session** session);
void rocket_session_close(rocket_session* session);

/* In bytes. 0 if there is no such input or output. */
size_t rocket_session_input_size(const rocket_session* session, size_t index);
size_t rocket_session_output_size(const rocket_session* session, size_t index);

/* Tensors are in the model's own types and layout. An input stays set from run to run. */
rocket_status rocket_session_set_input(rocket_session* session, size_t index, const void* data,
                                       size_t size);
rocket_status rocket_session_run(rocket_session* session);
rocket_status rocket_session_get_output(const rocket_session* session, size_t index, void* data,
                                        size_t size);

#ifdef __cplusplus
}
#endif

#endif /* ROCKET_NPU_H_ */
