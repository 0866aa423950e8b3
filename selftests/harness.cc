// SPDX-License-Identifier: MIT
#include "selftests/harness.h"

#include <fnmatch.h>

#include "selftests/reporter.h"
#include "userspace/base/text.h"

namespace rocket::selftest {

void Context::Note(const std::string& text) {
  out_ << "# " << notes_.emplace_back(Printable(text)) << '\n' << std::flush;
}

Cases Matching(const Cases& cases, const std::string& pattern) {
  const bool is_glob = pattern.find_first_of("*?[") != std::string::npos;
  const std::string glob = is_glob ? pattern : "*" + pattern + "*";
  Cases matching = cases;
  std::erase_if(matching,
                [&](const Case& one) { return fnmatch(glob.c_str(), one.name.c_str(), 0) != 0; });
  return matching;
}

bool RunCases(const Cases& cases, Device& device, std::ostream& out, Reporter* reporter) {
  out << "1.." << cases.size() << '\n';
  size_t number = 0;
  size_t failures = 0;
  size_t skips = 0;
  for (const Case& one : cases) {
    Context context(reporter != nullptr ? reporter->Before(one, device) : device, out);
    std::string directive;
    try {
      one.run(context);
    } catch (const Skip& skip) {
      context.Note("skipped: " + skip.reason);
      if (!context.failed()) directive = " # SKIP " + Printable(skip.reason);
    } catch (const std::exception& error) {
      context.Check(false, "{}", error.what());
    }
    if (context.failed()) context.Note("the case: " + one.description);
    if (reporter != nullptr) reporter->After(one, context);
    failures += context.failed();
    skips += !directive.empty();
    // It is flushed so that the last line is there if the next case takes the board down.
    out << (context.failed() ? "not ok " : "ok ") << ++number << ' ' << one.name << directive
        << '\n'
        << std::flush;
  }
  out << fmt::format("# Totals: pass:{} fail:{} xfail:0 xpass:0 skip:{} error:0\n",
                     cases.size() - failures - skips, failures, skips);
  return failures == 0;
}

}  // namespace rocket::selftest
