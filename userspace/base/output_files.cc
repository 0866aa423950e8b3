// SPDX-License-Identifier: MIT
// Each file is first written whole, as a draft that has no name and so cannot be left behind. Then
// the drafts take their places in one short step, which is undone if any of them cannot.
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <optional>
#include <random>
#include <set>

#include "userspace/base/error.h"
#include "userspace/base/file.h"

namespace rocket {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;
constexpr const char* kAccessList = "system.posix_acl_access";

void Check(bool ok, const std::string& path) {
  if (!ok) Fail(ErrorKind::kInput, "cannot write {}: {}", path, std::strerror(errno));
}

bool IsSame(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

// Follows links, since a rename would replace a link itself. The file need not exist.
fs::path Resolve(const std::string& path) {
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  for (int i = 0; i < kMostLinks && fs::is_symlink(target, error); ++i)
    target = target.parent_path() / fs::read_symlink(target, error);
  const fs::path folder = fs::canonical(target.parent_path(), error);
  Require(!error, "cannot write {}: {}", path, error.message());
  return folder / target.filename();
}

// Blocks signals while it lives. One that comes meanwhile takes effect afterwards.
class SignalsHeld {
 public:
  SignalsHeld() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;
  ~SignalsHeld() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  // Returns whether a signal is pending that will end the program.
  bool WillEnd() const {
    sigset_t pending;
    sigpending(&pending);
    for (const int number : {SIGHUP, SIGINT, SIGTERM}) {
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      if (sigismember(&pending, number) == 1 && sigismember(&before_, number) == 0 &&
          action.sa_handler == SIG_DFL) {
        return true;
      }
    }
    return false;
  }

 private:
  sigset_t before_{};
};

// Notes which of a folder and its parents are missing, and later removes those that stay empty.
class NewFolders {
 public:
  explicit NewFolders(const fs::path& folder) {
    std::error_code error;
    for (fs::path part = folder; !part.empty() && !fs::exists(part, error) && !error;
         part = part.parent_path()) {
      created_.push_back(part);
    }
  }
  NewFolders(const NewFolders&) = delete;
  NewFolders& operator=(const NewFolders&) = delete;
  ~NewFolders() {
    for (const fs::path& folder : created_) rmdir(folder.c_str());
  }

 private:
  std::vector<fs::path> created_;  // The deepest folder comes first.
};

// Holds a file's new contents, in the same folder, until they take its place.
class Draft {
 public:
  Draft(std::string path, fs::path target) : path_(std::move(path)), target_(std::move(target)) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { DropName(); }

  const std::string& path() const { return path_; }

  // A draft without a name holds a file descriptor, and not every file system can make one.
  void Write(ByteView contents, bool may_hold_descriptor) {
    struct stat old {};
    replaces_ = stat(target_.c_str(), &old) == 0;
    const mode_t mode = replaces_ ? 0600 : 0666;
    const fs::path folder = target_.parent_path();
    std::random_device random;
    name_ = folder / fmt::format(".rocket-{:08x}{:08x}", random(), random());
    int fd = may_hold_descriptor && access("/proc/self/fd", X_OK) == 0
                 ? open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode)
                 : -1;
    if (fd >= 0) {
      unnamed_ = fmt::format("/proc/self/fd/{}", fd);
    } else {
      fd = open(name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    }
    Check(fd >= 0, path_);
    file_.emplace(fd);
    while (!contents.empty()) {
      const ssize_t count = write(fd, contents.data(), contents.size());
      Check(count >= 0, path_);
      contents = contents.subspan(count);
    }
    if (replaces_) CopyMetadata(old);
    Check(fsync(fd) == 0 || errno == EINVAL, path_);
    if (unnamed_.empty()) file_.reset();
  }

  // The next functions make only system calls, so that a forked child may use them.
  bool TakeName() const {
    return unnamed_.empty() ||
           linkat(AT_FDCWD, unnamed_.c_str(), AT_FDCWD, name_.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }

  // Where the file system can, the old file is kept under the draft's name, for Undo().
  bool TakePlace() {
    exchanged_ = replaces_ && Exchange();
    return exchanged_ || std::rename(name_.c_str(), target_.c_str()) == 0;
  }

  void Undo() const {
    if (exchanged_) Exchange();
    if (!replaces_) unlink(target_.c_str());
  }

  void DropName() const { unlink(name_.c_str()); }

 private:
  // Not every C library wraps this call.
  bool Exchange() const {
    return syscall(SYS_renameat2, AT_FDCWD, name_.c_str(), AT_FDCWD, target_.c_str(),
                   RENAME_EXCHANGE) == 0;
  }

  // Gives the draft the old file's extended attributes, owner and mode.
  void CopyMetadata(const struct stat& old) const {
    const int fd = file_->get();
    struct stat own {};
    Check(fstat(fd, &own) == 0, path_);
    // The folder's default may have given the draft a list that the old file did not have.
    fremovexattr(fd, kAccessList);
    std::string names(XATTR_LIST_MAX, '\0'), value(XATTR_SIZE_MAX, '\0');
    names.resize(std::max<ssize_t>(listxattr(target_.c_str(), names.data(), names.size()), 0));
    for (size_t at = 0; at < names.size(); at = names.find('\0', at) + 1) {
      const ssize_t size = getxattr(target_.c_str(), &names[at], value.data(), value.size());
      const bool copied = size >= 0 && fsetxattr(fd, &names[at], value.data(), size, 0) == 0;
      Check(copied || std::strcmp(&names[at], kAccessList) != 0, path_);
    }
    // FAT refuses these calls, but gives every file the same owner and mode.
    Require((own.st_uid == old.st_uid && own.st_gid == old.st_gid) ||
                fchown(fd, old.st_uid, old.st_gid) == 0,
            "cannot write {}: its owner and group could not be kept; remove it first", path_);
    Check(fchmod(fd, old.st_mode & ~S_IFMT) == 0 || own.st_mode == old.st_mode, path_);
  }

  std::string path_;  // It is spelled as the user wrote it.
  fs::path target_;
  fs::path name_;
  std::string unnamed_;  // This path reaches the draft while it has no name.
  std::optional<FileDescriptor> file_;
  bool replaces_ = false;
  bool exchanged_ = false;
};

struct Outcome {
  size_t draft = 0;
  int error = 0;
};

Outcome PutInPlace(std::deque<Draft>& drafts) {
  size_t named = 0, placed = 0;
  while (named < drafts.size() && drafts[named].TakeName()) ++named;
  while (named == drafts.size() && placed < named && drafts[placed].TakePlace()) ++placed;
  const Outcome outcome =
      placed == drafts.size() ? Outcome{} : Outcome{named < drafts.size() ? named : placed, errno};
  while (outcome.error != 0 && placed > 0) drafts[--placed].Undo();
  for (const Draft& draft : drafts) draft.DropName();
  return outcome;
}

// No call replaces several files at once, and SIGKILL cannot be held. So a child in a session of
// its own does it, which finishes even if this process or its group is killed.
Outcome PutInPlaceUninterrupted(std::deque<Draft>& drafts) {
  int ends[2];
  Check(pipe2(ends, O_CLOEXEC) == 0, drafts[0].path());
  const FileDescriptor reader(ends[0]);
  const pid_t child = fork();
  if (child == 0) {
    setsid();
    const Outcome outcome = PutInPlace(drafts);
    _exit(write(ends[1], &outcome, sizeof(outcome)) < 0);
  }
  close(ends[1]);
  if (child < 0) return PutInPlace(drafts);
  Outcome outcome;
  const bool finished = read(reader.get(), &outcome, sizeof(outcome)) > 0;
  waitpid(child, nullptr, 0);
  return finished ? outcome : Outcome{0, EINTR};
}

}  // namespace

void RequireReplaceable(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return Check(errno == ENOENT, path);
  Require(S_ISREG(status.st_mode), "cannot write {}: it is not a regular file", path);
  Require(!IsProtected(status), "cannot write {}: it is a file that this command reads", path);
  struct stat other {};
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    Require(fstat(fd, &other) != 0 || !IsSame(status, other),
            "cannot write {}: this command prints to it", path);
  }
  Require(stat(Resolve(path).c_str(), &other) == 0 && IsSame(status, other),
          "cannot write {}: it is in no folder", path);
  Check(faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0, path);
}

void WriteFiles(const std::vector<OutputFile>& files, const std::string& folder) {
  if (files.empty()) return;
  const SignalsHeld held;
  const NewFolders folders(folder);
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  Require(!error, "cannot create the folder {}: {}", folder, error.message());
  std::deque<Draft> drafts;
  std::set<fs::path> targets;
  for (const OutputFile& file : files) {
    RequireReplaceable(file.path);
    const auto [target, added] = targets.insert(Resolve(file.path));
    Require(added, "cannot write {}: another output is the same file", file.path);
    drafts.emplace_back(file.path, *target);
  }
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  for (size_t i = 0; i < files.size(); ++i) {
    drafts[i].Write(files[i].contents, i < descriptors.rlim_cur / 2);
    Require(!held.WillEnd(), "interrupted before {} was written", files[i].path);
  }
  const Outcome outcome = PutInPlaceUninterrupted(drafts);
  Require(outcome.error == 0, "cannot write {}: {}", drafts[outcome.draft].path(),
          std::strerror(outcome.error));
}

}  // namespace rocket
