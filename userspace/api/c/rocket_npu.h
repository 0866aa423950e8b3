/* SPDX-License-Identifier: MIT */
/*
 * The C interface of librocket_npu.so.
 *
 * A forked child may go on using devices, models and sessions, whatever other threads were doing:
 * at their first use it opens the device again, and copies the weights. A pipeline or a matmul that
 * it inherits gives an error. Closing what it inherits does the parent no harm.
 */
#ifndef ROCKET_NPU_H_
#define ROCKET_NPU_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One input or output of a session, in a dma-buf. */
typedef struct rocket_buffer rocket_buffer;

/* An NPU, or the simulator. Any number of threads may use it. */
typedef struct rocket_device rocket_device;

/* A matrix product whose weights stay on a device. Threads that share one take turns. */
typedef struct rocket_matmul rocket_matmul;

/* Several frames of a model in flight. One thread may push while another pops. */
typedef struct rocket_pipeline rocket_pipeline;

/* The outputs of one run, with their shapes. */
typedef struct rocket_results rocket_results;

/* A network, compiled, with its weights on a device. Any number of threads may use it. */
typedef struct rocket_model rocket_model;

/*
 * A model with the memory for one run at a time. Threads may share one through
 * rocket_session_infer() and rocket_session_infer_arrays() alone, where they take turns.
 */
typedef struct rocket_session rocket_session;

typedef enum {
  ROCKET_OK = 0,
  ROCKET_ERROR_INPUT = 1,       /* A file or an argument is wrong. */
  ROCKET_ERROR_UNSUPPORTED = 2, /* The model is valid, but cannot be run. */
  ROCKET_ERROR_DEVICE = 3,      /* The NPU cannot be used, or a job failed. */
  ROCKET_ERROR_INTERNAL = 4     /* Memory ran out, or the library has a bug. */
} rocket_status;

#define ROCKET_ANY_CORE (-1)

/* Says why this thread's latest failed call failed. The text lasts until its next failure. */
const char* rocket_last_error(void);

typedef enum {
  ROCKET_INT8 = 0,
  ROCKET_UINT8 = 1,
  ROCKET_INT32 = 2,
  ROCKET_FLOAT32 = 3,
  ROCKET_INT64 = 4,
  ROCKET_FLOAT64 = 5,
  ROCKET_BOOL = 6,    /* It takes one byte, which is 0 or 1. */
  ROCKET_FLOAT16 = 7, /* IEEE 754 binary16. */
  ROCKET_INT16 = 8,
  ROCKET_UINT16 = 9,
  ROCKET_UINT32 = 10,
  ROCKET_UINT64 = 11
} rocket_type;

/*
 * An input or an output. It lasts as long as its model. Later releases may add members.
 *
 * A model may leave sizes to be found when it runs. `bytes` is then 0, and the shape is what the
 * file declares, with -1 for each open size, or a single -1 if not even the rank is declared.
 */
typedef struct {
  const char* name;
  rocket_type type;
  size_t rank;
  const int* shape; /* The elements are in row-major order. */
  size_t bytes;
  float scale; /* real = scale * (stored - zero_point). It is 0 without quantisation. */
  int zero_point;
} rocket_tensor;

/* Where LayerNorm and RMSNorm of eight-bit tensors run. The NPU's form needs samples. */
typedef enum { ROCKET_NORM_AUTO = 0, ROCKET_NORM_HOST = 1, ROCKET_NORM_NPU = 2 } rocket_norm;

/* How a model uses the second core, where the driver lets both run. The results are the same. */
typedef enum {
  ROCKET_CORES_ONE = 0,
  ROCKET_CORES_FRAMES = 1, /* For throughput: its sessions take turns between the cores. */
  ROCKET_CORES_LAYERS = 2  /* For latency: each core takes half of a large layer. */
} rocket_cores;

/* Zero it, then set `size` to its sizeof. */
typedef struct {
  size_t size;
  const char* device; /* It is named as for rocket_session_open(). */
  /*
   * These give the symbolic sizes of inputs, as in "1x3x640x640" or "images=1x3x640x640". They hold
   * for every call but rocket_session_infer_arrays(), which needs none.
   */
  const char* const* shapes;
  size_t shape_count;
  /*
   * With samples, a float network is quantised. `get_sample` fills `data` with one input of one
   * sample and returns 0, or anything else to give up. It may be asked for a sample again.
   */
  size_t sample_count;
  int (*get_sample)(void* user, size_t sample, size_t input, const rocket_tensor* tensor,
                    void* data);
  void* user;
  rocket_norm norm;
  int no_fp16; /* If not 0, float layers stay on the CPU. */
  rocket_cores cores;
  /* With the name of a TFLite model's signature, the inputs and outputs are that one's. */
  const char* signature;
  /* If not 0, an ONNX model's float16 inputs and outputs are ROCKET_FLOAT16, not ROCKET_FLOAT32. */
  int float16_ports;
} rocket_model_options;

/*
 * Opens a .tflite, .onnx or .rknn file, or a saved Program. `options` may be NULL. The file must
 * not be written to during the call. After it, the model no longer depends on the file.
 */
rocket_status rocket_model_open(const char* path, const rocket_model_options* options,
                                rocket_model** model);
/*
 * Does the same for a file's contents, and keeps no pointer to them. An ONNX model with external
 * data cannot be opened this way.
 */
rocket_status rocket_model_open_memory(const void* data, size_t size,
                                       const rocket_model_options* options, rocket_model** model);
/*
 * Opens a model with the same weights, whose sessions take turns between the cores, as a pipeline's
 * frames do. Where that cannot be done, it behaves as `model` does.
 */
rocket_status rocket_model_spread(const rocket_model* model, rocket_model** spread);
/* The model's sessions go on working after it is closed. */
void rocket_model_close(rocket_model* model);

/* These return NULL if `index` is past the last input or output. */
const rocket_tensor* rocket_model_input(const rocket_model* model, size_t index);
const rocket_tensor* rocket_model_output(const rocket_model* model, size_t index);

/* Returns 1 if a run's tensors may have other sizes than those two calls give, and else 0. */
int rocket_model_resizable(const rocket_model* model);

/*
 * Returns the share of the model's multiply-accumulates that the NPU does, from 0 to 1. If the
 * model leaves sizes to be found when it runs, it is that of the latest run, and NaN before any.
 */
double rocket_model_npu_share(const rocket_model* model);

/* Returns lines that say how well the calibrated outputs agree with float, or an empty string. */
const char* rocket_model_calibration(const rocket_model* model);

/* Returns one of the verifier's doubts about a .rknn file's tasks, or NULL past the last. */
const char* rocket_model_warning(const rocket_model* model, size_t index);

/* The device lasts as long as the model, and must not be closed. */
rocket_device* rocket_model_device(const rocket_model* model);

/* The sessions of a model share its weights. */
rocket_status rocket_session_create(const rocket_model* model, int core, rocket_session** session);

/*
 * Opens a model and creates its session in one step.
 *
 * `device` is "auto", "sim", "cpu", a node's path, or NULL for $ROCKET_DEVICE and else "auto".
 * "auto" never falls back to the sim.
 */
rocket_status rocket_session_open(const char* model_path, const char* device, int core,
                                  rocket_session** session);
void rocket_session_close(rocket_session* session);

/* The model lasts as long as the session, and must not be closed. */
const rocket_model* rocket_session_model(const rocket_session* session);

typedef struct {
  const void* data;
  size_t size;
} rocket_input;

typedef struct {
  void* data;
  size_t size;
} rocket_output;

/* Runs the model once. Tensors are in the model's own order, types and layout. */
rocket_status rocket_session_infer(rocket_session* session, const rocket_input* inputs,
                                   size_t input_count, const rocket_output* outputs,
                                   size_t output_count);

typedef struct {
  const void* data;
  size_t size;
  size_t rank;
  const int* shape;
} rocket_array;

/*
 * Runs the model once, on inputs of any shapes that it allows. The first run with new shapes
 * compiles for them. The caller must close the results, which outlast the session and the model.
 */
rocket_status rocket_session_infer_arrays(rocket_session* session, const rocket_array* inputs,
                                          size_t count, rocket_results** results);
void rocket_results_close(rocket_results* results);
/* Both last as long as the results, and are NULL if `index` is past the last output. */
const rocket_tensor* rocket_results_tensor(const rocket_results* results, size_t index);
const void* rocket_results_data(const rocket_results* results, size_t index);

/* These return a size in bytes, or 0 if there is no such input or output. */
size_t rocket_session_input_size(const rocket_session* session, size_t index);
size_t rocket_session_output_size(const rocket_session* session, size_t index);

/* These run the model in steps, for one thread at a time. An input stays set from run to run. */
rocket_status rocket_session_set_input(rocket_session* session, size_t index, const void* data,
                                       size_t size);
rocket_status rocket_session_run(rocket_session* session);
rocket_status rocket_session_get_output(const rocket_session* session, size_t index, void* data,
                                        size_t size);

/*
 * Does what rocket_session_run() does, but returns at once. The run first waits until `input_fence`
 * is readable, unless that is -1; it may be a sync_file, and stays the caller's. If `fence` is not
 * NULL, it gets a descriptor to poll and then close, which becomes readable when the run has ended.
 * Of the calls that work in steps, rocket_session_wait() must come next.
 */
rocket_status rocket_session_start(rocket_session* session, int input_fence, int* fence);
/* Waits for the run that was started, and gives its status. */
rocket_status rocket_session_wait(rocket_session* session);

/* Says where a tensor lies in a dma-buf. Zero it, then set `size` to its sizeof. */
typedef struct {
  size_t size;
  int fd; /* It stays the caller's, who may close it after the import. */
  size_t offset;
  /*
   * The tensor's bytes are cut into `rows` equal rows, which start `row_stride` bytes apart. For an
   * image, these are its height and its bytes per line. Leave both 0 if there are no gaps.
   */
  size_t rows;
  size_t row_stride;
} rocket_dmabuf;

/*
 * These prepare a dma-buf as one of the session's inputs or outputs. Import each of a camera's
 * buffers once. A buffer lasts until it is released or its session is closed, and a forked child
 * must import it again.
 */
rocket_status rocket_session_import_input(rocket_session* session, size_t index,
                                          const rocket_dmabuf* dmabuf, rocket_buffer** buffer);
rocket_status rocket_session_import_output(rocket_session* session, size_t index,
                                           const rocket_dmabuf* dmabuf, rocket_buffer** buffer);
/*
 * From now on, rocket_session_run() and rocket_session_start() use the buffer for its input or
 * output, until another is bound, the input is set or the output is unbound. It must not change
 * during a run.
 */
rocket_status rocket_session_bind(rocket_session* session, const rocket_buffer* buffer);
rocket_status rocket_session_unbind_output(rocket_session* session, size_t index);
rocket_status rocket_session_release(rocket_session* session, rocket_buffer* buffer);
/* Returns NULL if the NPU reads the buffer itself, and otherwise says why the CPU copies it. */
const char* rocket_buffer_why_copied(const rocket_buffer* buffer);

/* The frames take turns between the cores, and the host's work on one overlaps the NPU's on
 * another. `depth` is from 1 to 16. */
rocket_status rocket_pipeline_create(const rocket_model* model, size_t depth,
                                     rocket_pipeline** pipeline);
/* It waits for the frames that are running, and drops all results. */
void rocket_pipeline_close(rocket_pipeline* pipeline);
/* Copies the inputs, and starts a frame. It fails if `depth` frames have not been popped. */
rocket_status rocket_pipeline_push(rocket_pipeline* pipeline, const rocket_input* inputs,
                                   size_t count);
/* Waits for the oldest frame, and gives its outputs or its error. */
rocket_status rocket_pipeline_pop(rocket_pipeline* pipeline, const rocket_output* outputs,
                                  size_t count);

/* `name` is as for rocket_session_open(). */
rocket_status rocket_device_open(const char* name, rocket_device** device);
/* The device's matmuls go on working after it is closed. */
void rocket_device_close(rocket_device* device);

/* Cache maintenance since the device was opened. */
typedef struct {
  uint64_t calls;
  uint64_t bytes;
  uint64_t nanoseconds;
} rocket_sync_counters;

/* Either of the two places may be NULL. */
rocket_status rocket_device_sync_counters(const rocket_device* device, rocket_sync_counters* to_cpu,
                                          rocket_sync_counters* to_npu);
/* If `whole` is not 0, each sync takes a whole buffer. The default is $ROCKET_WHOLE_SYNC. */
rocket_status rocket_device_set_whole_sync(rocket_device* device, int whole);

typedef enum {
  ROCKET_MATMUL_FP16 = 0,
  ROCKET_MATMUL_INT8 = 1, /* The weights are int8. Rows of floats are rounded to 16 bits. */
  ROCKET_MATMUL_INT4 = 2  /* The weights are int4, and the rows are fp16. */
} rocket_precision;

/* It describes `batch` products of [rows, k] and [k, n]. Zero it, then set `size` to its sizeof. */
typedef struct {
  size_t size;
  rocket_precision precision;
  size_t k;
  size_t n;
  size_t max_rows;
  size_t batch; /* 0 counts as 1. */
  /* Each run of this many along k has its own scales: a multiple of 32, up to 4096. 0 means all of
   * k, or with int4 128. */
  size_t group;
} rocket_matmul_options;

rocket_status rocket_matmul_create(rocket_device* device, const rocket_matmul_options* options,
                                   int core, rocket_matmul** matmul);
void rocket_matmul_close(rocket_matmul* matmul);

/* Zero it, then set `size` to its sizeof. */
typedef struct {
  size_t size;
  rocket_type type; /* ROCKET_FLOAT32, or ROCKET_INT8, with int4 from -8 to 7. */
  const void* data; /* [batch, n, k], as a linear layer's weights are stored. */
  size_t bytes;
  int transposed;      /* If not 0, [batch, k, n]. */
  const float* scales; /* For int8 data: [batch, n, groups], or none. */
  size_t scale_count;
} rocket_weights;

/* Packs the weights, and keeps no pointer. They may be set again, as keys and values need. */
rocket_status rocket_matmul_set_weights(rocket_matmul* matmul, const rocket_weights* weights);

/* Turns [batch, rows, k] into [batch, rows, n]. `rows` may change from call to call. */
rocket_status rocket_matmul_run(rocket_matmul* matmul, size_t rows, const float* input,
                                float* output);
/* Gives the exact sums. It needs ROCKET_MATMUL_INT8, and int8 weights without scales. */
rocket_status rocket_matmul_run_int8(rocket_matmul* matmul, size_t rows, const int8_t* input,
                                     int32_t* output);

#ifdef __cplusplus
}
#endif

#endif /* ROCKET_NPU_H_ */
