// SPDX-License-Identifier: MIT
// The SoC behind the C interface that QEMU loads. tools/machine/boot.py reads what it prints.
#include <cstdio>

#include "userspace/sim/soc/model_abi.h"
#include "userspace/sim/soc/soc.h"

namespace rocket::soc {
namespace {

class Model : private Host {
 public:
  Model(const model_host& host, const char* options) : host_(host), soc_(MakeSoc(*this, options)) {}

  static Soc& SocOf(void* context) { return *static_cast<Model*>(context)->soc_; }

 private:
  bool Read(uint64_t address, ByteSpan bytes) override {
    return host_.dma(host_.context, address, bytes.data(), bytes.size(), 0) == 0;
  }

  bool Write(uint64_t address, ByteView bytes) override {
    auto* data = const_cast<uint8_t*>(bytes.data());
    return host_.dma(host_.context, address, data, bytes.size(), 1) == 0;
  }

  int64_t Nanoseconds() const override { return host_.now_ns(host_.context); }

  void SetInterrupt(int spi, bool level) override { host_.set_irq(host_.context, spi, level); }

  void TickIn(int64_t nanoseconds) override {
    host_.set_timer(host_.context, Nanoseconds() + nanoseconds);
  }

  void Violation(const std::string& message) override {
    std::fprintf(stderr, "violation: %s\n", message.c_str());
  }

  void Note(const std::string& message) override {
    std::fprintf(stderr, "note: %s\n", message.c_str());
  }

  const model_host& host_;
  std::unique_ptr<Soc> soc_;
};

int ReadRegister(void* context, uint64_t address, uint32_t* value) {
  const std::optional<uint32_t> result = Model::SocOf(context).Read(address);
  *value = result.value_or(0);
  return result ? 0 : 1;
}

int WriteRegister(void* context, uint64_t address, uint32_t value) {
  return Model::SocOf(context).Write(address, value) ? 0 : 1;
}

void Tick(void* context) { Model::SocOf(context).Tick(); }

}  // namespace
}  // namespace rocket::soc

int model_create(const model_host* host, const char* options, model* model) {
  using rocket::soc::Model;
  try {
    // It lives as long as QEMU does.
    *model = {new Model(*host, options), rocket::soc::ReadRegister, rocket::soc::WriteRegister,
              rocket::soc::Tick};
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
  return 0;
}
