/* SPDX-License-Identifier: MIT */
/* ort_client MODEL N C H W <INPUT >OUTPUT: a program that knows only of ONNX Runtime. */
#include <onnxruntime_c_api.h>
#include <stdio.h>

static const OrtApi* api;

static void check(OrtStatus* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", api->GetErrorMessage(status));
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 6) return 2;
  api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  OrtEnv* env;
  OrtSessionOptions* options;
  OrtSession* session;
  check(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "client", &env));
  check(api->CreateSessionOptions(&options));
  check(api->SetIntraOpNumThreads(options, 1));
  if (getenv("OPTIMISED")) check(api->SetOptimizedModelFilePath(options, getenv("OPTIMISED")));
  check(api->CreateSession(env, argv[1], options, &session));

  OrtAllocator* allocator;
  char *input_name, *output_name;
  check(api->GetAllocatorWithDefaultOptions(&allocator));
  check(api->SessionGetInputName(session, 0, allocator, &input_name));
  check(api->SessionGetOutputName(session, 0, allocator, &output_name));
  const int64_t shape[] = {atoi(argv[2]), atoi(argv[3]), atoi(argv[4]), atoi(argv[5])};
  OrtValue *input, *output = NULL;
  void* data;
  size_t bytes;
  check(api->CreateTensorAsOrtValue(allocator, shape, 4, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
                                    &input));
  check(api->GetTensorMutableData(input, &data));
  check(api->GetTensorSizeInBytes(input, &bytes));
  if (fread(data, bytes, 1, stdin) != 1) return 2;
  check(api->Run(session, NULL, (const char* const*)&input_name, (const OrtValue* const*)&input, 1,
                 (const char* const*)&output_name, 1, &output));
  check(api->GetTensorMutableData(output, &data));
  check(api->GetTensorSizeInBytes(output, &bytes));
  fwrite(data, bytes, 1, stdout);
  api->ReleaseValue(input);
  api->ReleaseValue(output);
  api->ReleaseSession(session);
  api->ReleaseSessionOptions(options);
  api->ReleaseEnv(env);
  return 0;
}
