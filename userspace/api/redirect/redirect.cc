// SPDX-License-Identifier: MIT
// With this library in $LD_AUDIT, a program that asks for librknnrt.so gets the one beside this
// library. A search path could not do that for a program that has an RPATH, or opens it by its
// full path.
#include <dlfcn.h>

#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstring>

namespace {

constexpr char kName[] = "librknnrt.so";
char replacement[PATH_MAX];

const char* BaseName(const char* path) {
  const char* const slash = std::strrchr(path, '/');
  return slash == nullptr ? path : slash + 1;
}

}  // namespace

// The dynamic loader calls these two by name. See rtld-audit(7).
extern "C" unsigned la_version(unsigned version) {
  Dl_info self{};
  if (dladdr(replacement, &self) == 0) return 0;
  const int folder = BaseName(self.dli_fname) - self.dli_fname;
  std::snprintf(replacement, sizeof(replacement), "%.*s%s", folder, self.dli_fname, kName);
  return version;
}

extern "C" const char* la_objsearch(const char* name, uintptr_t* /*cookie*/, unsigned /*stage*/) {
  return std::strcmp(BaseName(name), kName) == 0 ? replacement : name;
}
