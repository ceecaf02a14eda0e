// The shared engine's top level, with an AXI-Lite master and a model of DDR on its AXI ports.
//
// engine_ports.h defines SF_MEMORY_BUSES(X), which calls X with each port's name, and the memory's
// SF_LATENCY in cycles and SF_BEATS_PER_KILOCYCLE.
#pragma once

#include <cstdint>
#include <cstring>
#include <deque>
#include <fstream>
#include <string>
#include <vector>

#include "Vtop.h"
#include "clocks.h"
#include "engine_ports.h"

// Each port moves at most one beat per cycle in each direction, and has up to 8 bursts outstanding
// in each. All ports together share the bandwidth. An unmapped address gives DECERR.
class AxiMemory {
 public:
  struct Region {
    std::uint64_t address, size;
    std::uint8_t* data;
    bool is_writable;
  };

  std::vector<Region> regions;
  bool is_stalled = false;  // no data or response is transferred
  std::uint64_t read_word_count = 0;

  explicit AxiMemory(Vtop& top) {
#define SF_PORT(bus)                                                                               \
  ports_.push_back({{top.bus##_araddr, top.bus##_arlen, top.bus##_arvalid, top.bus##_arready},     \
                    {top.bus##_awaddr, top.bus##_awlen, top.bus##_awvalid, top.bus##_awready},     \
                    &top.bus##_rdata, &top.bus##_wdata, top.bus##_wstrb, top.bus##_rresp,          \
                    top.bus##_rlast, top.bus##_rvalid, top.bus##_wvalid, top.bus##_wready,         \
                    top.bus##_bresp, top.bus##_bvalid});
    SF_MEMORY_BUSES(SF_PORT)
#undef SF_PORT
  }

  // Sets the slaves' signals for the next rising edge, and performs that edge's transfers. The
  // engine's outputs are registers, and its RREADY and BREADY are always high.
  void drive_cycle() {
    ++cycle_;
    if (credit_ < kBeatCost * 2 * static_cast<int>(ports_.size())) {
      credit_ += SF_BEATS_PER_KILOCYCLE;
    }
    const std::size_t first = next_priority_;
    for (std::size_t offset = 0; offset < ports_.size(); ++offset) {
      const std::size_t index = (first + offset) % ports_.size();
      Port& port = ports_[index];
      drive_write(port);
      drive_read(port);
      if (port.rvalid || port.wready) next_priority_ = index + 1;
      if (index == 0) read_word_count += port.rvalid;
    }
  }

 private:
  static constexpr int kBeatBytes = 16, kBeatCost = 1000, kMaxBursts = 8, kDecodeError = 3;

  struct Burst {
    std::uint64_t address, ready_cycle;
    int remaining_beats;
    bool has_error;
  };
  struct AddressChannel {
    QData& address;
    CData &length, &valid, &ready;
    std::deque<Burst> bursts;
  };
  struct Port {
    AddressChannel read, write;
    void *rdata, *wdata;
    SData& wstrb;
    CData &rresp, &rlast, &rvalid, &wvalid, &wready, &bresp, &bvalid;
    std::deque<Burst> responses;
  };

  std::uint8_t* find_beat(std::uint64_t address, bool is_write) const {
    for (const Region& region : regions) {
      const std::uint64_t offset = address - region.address;
      const bool is_inside = address >= region.address && offset + kBeatBytes <= region.size;
      if (is_inside && (region.is_writable || !is_write)) return region.data + offset;
    }
    return nullptr;
  }

  bool take_credit() {
    if (is_stalled || credit_ < kBeatCost) return false;
    credit_ -= kBeatCost;
    return true;
  }

  void accept_address(AddressChannel& channel, std::size_t other_bursts) {
    channel.ready = channel.bursts.size() + other_bursts < kMaxBursts;
    if (channel.valid && channel.ready) {
      channel.bursts.push_back({channel.address, cycle_ + SF_LATENCY, channel.length + 1, false});
    }
  }

  void drive_read(Port& port) {
    std::deque<Burst>& bursts = port.read.bursts;
    port.rvalid = !bursts.empty() && bursts.front().ready_cycle <= cycle_ && take_credit();
    if (port.rvalid) {
      Burst& burst = bursts.front();
      const std::uint8_t* beat = find_beat(burst.address, false);
      if (beat) std::memcpy(port.rdata, beat, kBeatBytes);
      port.rresp = beat ? 0 : kDecodeError;
      burst.address += kBeatBytes;
      if ((port.rlast = --burst.remaining_beats == 0)) bursts.pop_front();
    }
    accept_address(port.read, 0);
  }

  void drive_write(Port& port) {
    port.bvalid =
        !is_stalled && !port.responses.empty() && port.responses.front().ready_cycle <= cycle_;
    if (port.bvalid) {
      port.bresp = port.responses.front().has_error ? kDecodeError : 0;
      port.responses.pop_front();
    }
    std::deque<Burst>& bursts = port.write.bursts;
    port.wready = !bursts.empty() && port.wvalid && take_credit();
    if (port.wready) {
      Burst& burst = bursts.front();
      std::uint8_t* beat = find_beat(burst.address, true);
      if (beat && port.wstrb) std::memcpy(beat, port.wdata, kBeatBytes);  // all strobes are equal
      burst.has_error |= !beat;
      burst.address += kBeatBytes;
      if (--burst.remaining_beats == 0) {
        burst.ready_cycle = cycle_ + SF_LATENCY;
        port.responses.push_back(burst);
        bursts.pop_front();
      }
    }
    accept_address(port.write, port.responses.size());
  }

  std::vector<Port> ports_;
  std::uint64_t cycle_ = 0;
  std::size_t next_priority_ = 0;
  int credit_ = 0;
};

class EngineBench {
  Vtop top_;
  Clocks clocks_;

 public:
  using Bytes = std::vector<std::uint8_t>;

  // The registers of sf_engine_control. A buffer's address is followed by its high half and size.
  enum Register { kStatus = 0x08, kCycles = 0x0c, kProgram = 0x10, kWorkspace = 0x20 };

  AxiMemory memory;

  explicit EngineBench(const char* trace_path = nullptr) : clocks_(top_, trace_path), memory(top_) {
    top_.s_axi_control_bready = top_.s_axi_control_rready = 1;
    top_.s_axi_control_awvalid = top_.s_axi_control_wvalid = top_.s_axi_control_arvalid = 0;
    top_.ap_rst_n = 0;
    for (int cycle = 0; cycle < 16; ++cycle) {
      clocks_.run_until_rising_edge();
      clocks_.apply_rising_edge();
    }
    top_.ap_rst_n = 1;
  }

  ~EngineBench() { top_.final(); }

  void run_cycle() {
    memory.drive_cycle();
    clocks_.run_until_rising_edge();
    clocks_.apply_rising_edge();
  }

  void write_register(std::uint32_t address, std::uint32_t value) {
    top_.s_axi_control_awaddr = address;
    top_.s_axi_control_wdata = value;
    top_.s_axi_control_wstrb = 0xf;
    top_.s_axi_control_awvalid = top_.s_axi_control_wvalid = 1;
    while (!top_.s_axi_control_bvalid) run_cycle();
    top_.s_axi_control_awvalid = top_.s_axi_control_wvalid = 0;
    run_cycle();
  }

  std::uint32_t read_register(std::uint32_t address) {
    top_.s_axi_control_araddr = address;
    top_.s_axi_control_arvalid = 1;
    while (!top_.s_axi_control_rvalid) run_cycle();
    top_.s_axi_control_arvalid = 0;
    const std::uint32_t value = top_.s_axi_control_rdata;
    run_cycle();
    return value;
  }

  // Runs one frame, and returns the STATUS register, which is 0 on success. Calls `poll` meanwhile.
  template <class Poll>
  std::uint32_t run_program(Bytes& program, Bytes& workspace, Poll poll) {
    memory.regions = {{0x40000000, program.size(), program.data(), false},
                      {0x800000000, workspace.size(), workspace.data(), true}};
    set_buffer(kProgram, memory.regions[0]);
    set_buffer(kWorkspace, memory.regions[1]);
    write_register(kStatus, 1);
    std::uint32_t status;
    while ((status = read_register(kStatus)) == 1) poll();
    return status;
  }

  static Bytes read_file(const std::string& path) {
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    Bytes bytes(file ? static_cast<std::size_t>(file.tellg()) : 0);
    file.seekg(0).read(reinterpret_cast<char*>(bytes.data()), bytes.size());
    return bytes;
  }

 private:
  void set_buffer(std::uint32_t address, const AxiMemory::Region& region) {
#define SF_COUNT(bus) +1
    constexpr int kWordBytes = 16 * (SF_MEMORY_BUSES(SF_COUNT));
#undef SF_COUNT
    write_register(address, region.address);
    write_register(address + 4, region.address >> 32);
    write_register(address + 8, region.size / kWordBytes);
  }
};
