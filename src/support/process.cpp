#include "support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>
#include <thread>

#include "support/interrupts.hpp"
#include "support/report.hpp"

namespace tw {
namespace {

/// Where the host reaps children itself the status is lost, and stays 0: callers check the program's products.
int wait_for(pid_t child) {
  int status = 0;
  try {
    // A signal may go to any thread, so a blocking wait could miss it.
    while (waitpid(child, &status, WNOHANG) == 0) {
      allow_interrupt();
      std::this_thread::sleep_for(std::chrono::microseconds(500));
    }
  } catch (...) {
    kill(-child, SIGTERM);
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    throw;
  }
  return status;
}

}  // namespace

std::string environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

bool environment_switch(const char* name, bool if_unset) {
  const std::string text = environment(name);
  if (text.empty()) return if_unset;
  if (text == "0" || text == "off" || text == "false") return false;
  if (text == "1" || text == "on" || text == "true") return true;
  refuse("{} is '{}', but must be 0 or 1", name, text);
}

int run_program(const std::vector<std::string>& command, const std::string& output_path,
                const std::string& error_path) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);

  constexpr int kWrite = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output_path.c_str(), kWrite, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, error_path.c_str(), kWrite, 0600);
  // A compiler driver cannot wait for its own children if it inherits an ignored SIGCHLD.
  sigset_t restored;
  sigemptyset(&restored);
  sigaddset(&restored, SIGCHLD);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &restored);
  // In a group of its own it misses the terminal's Ctrl-C, which is for the host to act on.
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error = posix_spawn(&child, words[0], &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw BackendError(fmt::format("cannot run {}: {}", command[0], std::generic_category().message(error)));
  }

  const int status = wait_for(child);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace tw
