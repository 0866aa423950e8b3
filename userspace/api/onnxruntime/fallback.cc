// SPDX-License-Identifier: MIT
#include "userspace/api/onnxruntime/fallback.h"

namespace rocket::ort {

Fallback::Fallback(const Host& host, ByteView model) : host_(host) {
  // This gives the environment that the program has, with its own level of logging.
  constexpr int kLogsErrors = 3;
  Env* env = nullptr;
  host.Call(kCreateEnv, kLogsErrors, "rocket", &env);
  env_ = host.Own(env, kReleaseEnv);
  SessionOptions* made = nullptr;
  host.Call(kCreateSessionOptions, &made);
  const auto options = host.Own(made, kReleaseSessionOptions);
  // Without threads of its own, it also works in a forked child.
  host.Call(kSetIntraOpNumThreads, made, 1);
  // Under `rocket exec`, this session gets the provider too.
  host.Call(kAddSessionConfigEntry, made, kInertEntry, "1");
  HostSession* session = nullptr;
  host.Call(kCreateSessionFromArray, env, model.data(), model.size(), made, &session);
  session_ = host.Own(session, kReleaseSession);
}

std::vector<Fallback::Owned> Fallback::Run(const std::vector<std::string>& input_names,
                                           const std::vector<const Value*>& inputs,
                                           const std::vector<std::string>& output_names) const {
  std::vector<Value*> outputs(output_names.size());
  host_.Call(kRun, session_.get(), nullptr, Transformed(input_names, &std::string::c_str).data(),
             inputs.data(), inputs.size(), Transformed(output_names, &std::string::c_str).data(),
             outputs.size(), outputs.data());
  return Transformed(outputs, [&](Value* output) { return host_.Own(output, kReleaseValue); });
}

}  // namespace rocket::ort
