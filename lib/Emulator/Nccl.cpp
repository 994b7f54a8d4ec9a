//===- Nccl.cpp - A stand-in for NCCL -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The members of a communicator are processes of one machine. Each has a socket
// to the first, which adds their terms. Where NCCL would hang or give a wrong
// sum, the stand-in returns an error.
//
//===----------------------------------------------------------------------===//

#include "Libraries.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Errno.h"

#include <cstring>
#include <set>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

using namespace autodiff;
using namespace autodiff::cuda;
using namespace autodiff::emulator;

namespace {
/// The contents of a `UniqueId`: where the first member listens.
struct Rendezvous {
  sockaddr_un address;
  socklen_t length;
  int listener;
};
static_assert(sizeof(Rendezvous) <= sizeof(UniqueId));

struct Greeting {
  int rank, size;
  char busId[32];
};

struct Communicator {
  Communicator(int rank, int size) : rank(rank), size(size) {}
  Communicator(const Communicator &) = delete;
  Communicator &operator=(const Communicator &) = delete;
  ~Communicator() { llvm::for_each(peers, close); }

  bool meet(const Rendezvous &place);
  template <typename T>
  bool add(std::vector<T> &terms, int type) const;

  int rank, size;
  /// The sockets to the first member, or from it to the others by rank.
  std::vector<int> peers;
};
} // namespace

/// Its calls give up on a process that does not come.
static int limitPatience(int socket) {
  timeval patience{/*tv_sec=*/60, /*tv_usec=*/0};
  for (int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket, SOL_SOCKET, option, &patience, sizeof patience);
  return socket;
}

static int openSocket() {
  return limitPatience(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
}

/// Repeats `call`, which is `send` or `recv`, until all of `data` has passed.
template <typename Call, typename T>
static bool transfer(Call call, int socket, T *data, size_t count = 1) {
  auto *next = reinterpret_cast<char *>(data), *end = next + count * sizeof(T);
  for (ssize_t done = 0; next != end; next += done) {
    done = llvm::sys::RetryAfterSignal(-1, call, socket, next,
                                       size_t(end - next), MSG_NOSIGNAL);
    if (done <= 0)
      return false;
  }
  return true;
}

bool Communicator::meet(const Rendezvous &place) {
  Greeting own{rank, size, {}};
  cuDeviceGetPCIBusId(own.busId, sizeof own.busId, /*device=*/0);
  char welcome = 0;
  if (rank) {
    peers = {openSocket()};
    return !connect(peers[0],
                    reinterpret_cast<const sockaddr *>(&place.address),
                    place.length) &&
           transfer(send, peers[0], &own) && transfer(recv, peers[0], &welcome);
  }
  peers.assign(size - 1, -1);
  std::set<std::string> gpus{own.busId};
  for (int count = 1; count < size; ++count) {
    int peer = limitPatience(llvm::sys::RetryAfterSignal(
        -1, accept4, place.listener, nullptr, nullptr, SOCK_CLOEXEC));
    Greeting other;
    if (!transfer(recv, peer, &other) || other.size != size || other.rank < 1 ||
        peers[other.rank - 1] != -1 || !gpus.insert(other.busId).second) {
      close(peer);
      return false;
    }
    peers[other.rank - 1] = peer;
  }
  return llvm::all_of(peers,
                      [&](int peer) { return transfer(send, peer, &welcome); });
}

template <typename T>
bool Communicator::add(std::vector<T> &terms, int type) const {
  std::array<size_t, 2> header{terms.size(), size_t(type)}, given{};
  if (rank)
    return transfer(send, peers[0], &header) &&
           transfer(send, peers[0], terms.data(), terms.size()) &&
           transfer(recv, peers[0], terms.data(), terms.size());
  std::vector<T> others(terms.size());
  for (int peer : peers) {
    if (!transfer(recv, peer, &given) || given != header ||
        !transfer(recv, peer, others.data(), others.size()))
      return false;
    for (auto [term, other] : llvm::zip_equal(terms, others))
      term += other;
  }
  return llvm::all_of(peers, [&](int peer) {
    return transfer(send, peer, terms.data(), terms.size());
  });
}

/// Each process has a GPU of its own, unless several are given one ID.
Result cuda::cuDeviceGetPCIBusId(char *text, int bytes, int) {
  const char *given = std::getenv("AUTODIFF_EMULATOR_BUS_ID");
  std::snprintf(text, bytes, "%s",
                given ? given : std::to_string(getpid()).c_str());
  return Success;
}

Status cuda::ncclGetUniqueId(UniqueId *id) {
  Rendezvous place{{AF_UNIX, {}}, sizeof(sockaddr_un), openSocket()};
  auto *address = reinterpret_cast<sockaddr *>(&place.address);
  // Given no name, the kernel chooses one.
  if (bind(place.listener, address, sizeof(sa_family_t)) ||
      listen(place.listener, SOMAXCONN) ||
      getsockname(place.listener, address, &place.length)) {
    close(place.listener);
    return InvalidValue;
  }
  std::memcpy(id, &place, sizeof place);
  return Success;
}

Status cuda::ncclCommInitRank(Handle *communicator, int size, UniqueId id,
                              int rank) {
  if (rank < 0 || rank >= size || !Machine::numCurrentContexts)
    return InvalidValue;
  trace("connect");
  Rendezvous place;
  std::memcpy(&place, &id, sizeof place);
  auto own = std::make_unique<Communicator>(rank, size);
  bool hasMet = own->meet(place) && !mustFail(__func__);
  if (!rank)
    close(place.listener);
  *communicator = hasMet ? own.release() : nullptr;
  return hasMet ? Success : InvalidValue;
}

Status cuda::ncclCommAbort(Handle communicator) {
  delete static_cast<Communicator *>(communicator);
  return Success;
}

/// The terms are exchanged at once, since another process cannot make this
/// stream run. The sums arrive as late as the stream allows.
template <typename T>
static Status reduce(const void *x, void *out, int64_t count, int type,
                     const Communicator &communicator, Handle stream) {
  std::vector<T> terms;
  Status status = inContext([&](Machine &machine) {
    Result result = machine.synchronize(stream);
    Accessor memory{machine.fault};
    if (const T *data = memory.get<T>(x, count))
      terms.assign(data, data + count);
    machine.fault = memory.fault;
    return result;
  });
  return submit("allreduce", stream, !status && communicator.add(terms, type),
                [=](Accessor &memory) {
                  memory.get<T>(x, count);
                  if (T *data = memory.get<T>(out, count))
                    llvm::copy(terms, data);
                });
}

Status cuda::ncclAllReduce(const void *x, void *out, size_t count, int type,
                           int operation, Handle communicator, Handle stream) {
  auto *run = type == kNcclInt64     ? reduce<uint64_t>
              : type == kNcclFloat32 ? reduce<float>
              : type == kNcclFloat64 ? reduce<double>
                                     : nullptr;
  if (!run || operation != kNcclSum || !communicator || mustFail(__func__))
    return InvalidValue;
  return run(x, out, int64_t(count), type,
             *static_cast<Communicator *>(communicator), stream);
}
