#include "channel.h"

#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace shmoo::standin {
namespace {

enum Verb : uint64_t { kReturn, kRead, kWrite, kPrint, kMap, kUnmap, kBacktrace, kStop };

struct Command {
  uint64_t verb, target, size;
};

constexpr int kInitializationError = 3;
constexpr int kLostStatus = 125;
constexpr int kFrames = 32;
constexpr size_t kChunk = 1 << 16;

// All of this is constant-initialised: the compiler's registrations run before any constructor of ours.
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
int channel = -1;
pid_t owner = 0;
char* announcements = nullptr;
size_t announced = 0, announcements_sent = 0;
char chunk[kChunk];

[[noreturn]] void lost(const char* why) {
  fprintf(stderr, "shmoo: %s\n", why);
  _exit(kLostStatus);
}

template <typename Transfer>
void transfer_all(size_t size, Transfer transfer) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = transfer(done);
    if (count > 0)
      done += count;
    else if (count == 0 || errno != EINTR)
      lost("the connection to the emulator was closed");
  }
}

void send_all(const void* data, size_t size) {
  const char* bytes = static_cast<const char*>(data);
  transfer_all(size, [=](size_t done) { return send(channel, bytes + done, size - done, MSG_NOSIGNAL); });
}

void receive_all(void* data, size_t size) {
  char* bytes = static_cast<char*>(data);
  transfer_all(size, [=](size_t done) { return recv(channel, bytes + done, size - done, 0); });
}

// Each process gets a channel of its own, by passing one end of it through the socket that it inherited.
void connect() {
  const char* inherited = getenv("SHMOO_SOCKET");
  if (!inherited) lost("this program was built for the emulator; run it with `shmoo check`");
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) lost("cannot make a socket");

  char byte = 0;
  iovec payload = {&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr message = {};
  message.msg_iov = &payload;
  message.msg_iovlen = 1;
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(sizeof(int));
  memcpy(CMSG_DATA(header), &ends[1], sizeof(int));
  if (sendmsg(atoi(inherited), &message, MSG_NOSIGNAL) != 1) lost("cannot reach the emulator");

  close(ends[1]);
  channel = ends[0];
  __atomic_store_n(&owner, getpid(), __ATOMIC_RELAXED);
}

// Data passes through `chunk` so that a bad host pointer crashes the program, as it does with the real
// runtime, instead of failing half way through a message.
template <typename Step>
void in_chunks(size_t size, Step step) {
  for (size_t done = 0; done < size; done += kChunk) step(done, size - done < kChunk ? size - done : kChunk);
}

uint64_t map_pages(void* wanted, size_t size) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (wanted ? MAP_FIXED_NOREPLACE : 0);
  void* pages = mmap(wanted, size, PROT_READ | PROT_WRITE, flags, -1, 0);
  return pages == MAP_FAILED ? 0 : reinterpret_cast<uint64_t>(pages);
}

void obey(const Command& command) {
  char* address = reinterpret_cast<char*>(command.target);
  switch (command.verb) {
    case kRead:
      return in_chunks(command.size, [=](size_t done, size_t size) {
        memcpy(chunk, address + done, size);
        send_all(chunk, size);
      });
    case kWrite:
      return in_chunks(command.size, [=](size_t done, size_t size) {
        receive_all(chunk, size);
        memcpy(address + done, chunk, size);
      });
    case kPrint:
      return in_chunks(command.size, [&](size_t, size_t size) {
        FILE* stream = command.target == STDERR_FILENO ? stderr : stdout;
        receive_all(chunk, size);
        fwrite(chunk, 1, size, stream);
        fflush(stream);
      });
    case kMap: {
      const uint64_t pages = map_pages(address, command.size);
      return send_all(&pages, sizeof pages);
    }
    case kUnmap:
      munmap(address, command.size);
      return;
    case kBacktrace: {
      void* frames[kFrames] = {};
      backtrace(frames, kFrames);
      return send_all(frames, sizeof frames);
    }
    case kStop:
      fflush(stdout);
      fflush(stderr);
      _exit(kLostStatus);
  }
}

struct Line {
  char text[1024];

  Line(const char* name, const Argument* arguments, int count) {
    snprintf(text, sizeof text, "%s %ld", name, syscall(SYS_gettid));
    for (int i = 0; i < count; ++i) strcat(text, arguments[i].text);
    strcat(text, "\n");
  }
};

Status exchange(const char* line, size_t size) {
  send_all(line, size);
  for (Command command;; obey(command)) {
    receive_all(&command, sizeof command);
    if (command.verb == kReturn) return {static_cast<int>(command.target)};
  }
}

void send_announcements() {
  while (announcements_sent < announced) {
    const char* line = announcements + announcements_sent;
    const size_t size = strchr(line, '\n') + 1 - line;
    exchange(line, size);
    announcements_sent += size;
  }
}

// shmoo may be killed with no chance to clean up. A fork clears the setting.
void die_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }

__attribute__((constructor)) void never_outlive_shmoo() {
  die_with_parent();
  pthread_atfork(nullptr, nullptr, die_with_parent);
}

}  // namespace

void announce(const char* name, const Argument* arguments, int count) {
  const Line line(name, arguments, count);
  const size_t size = strlen(line.text);
  pthread_mutex_lock(&mutex);
  announcements = static_cast<char*>(realloc(announcements, announced + size + 1));
  if (!announcements) lost("out of memory");
  memcpy(announcements + announced, line.text, size + 1);
  announced += size;
  pthread_mutex_unlock(&mutex);
}

Status call(const char* name, const Argument* arguments, int count) {
  // As with the real driver, the child of a process that has used CUDA cannot use it.
  const pid_t connected = __atomic_load_n(&owner, __ATOMIC_RELAXED);
  if (connected && connected != getpid()) return {kInitializationError};

  const Line line(name, arguments, count);
  pthread_mutex_lock(&mutex);
  if (channel < 0) connect();
  send_announcements();
  const Status status = exchange(line.text, strlen(line.text));
  pthread_mutex_unlock(&mutex);
  return status;
}

}  // namespace shmoo::standin

extern "C" int shmooUnsupported(const char* name) { return FORWARD(name, strlen(name)).code; }
