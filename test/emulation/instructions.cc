#include <algorithm>
#include <cstring>

#include "test/emulation/machine.h"

namespace bitlane::emulation {
namespace {

// Adds the products of two lanes' elements to a lane of 32 bits.
template <typename A, typename B>
void AddProducts(const uint8_t* a, const uint8_t* b, uint8_t* lane) {
  A left[4 / sizeof(A)];
  B right[4 / sizeof(B)];
  uint32_t sum;
  std::memcpy(left, a, 4);
  std::memcpy(right, b, 4);
  std::memcpy(&sum, lane, 4);
  for (size_t i = 0; i < std::size(left); ++i) sum += static_cast<uint32_t>(left[i] * right[i]);
  std::memcpy(lane, &sum, 4);
}

struct Tiles {
  uint8_t palette, reserved[15];
  uint16_t row_bytes[16];
  uint8_t rows[16];
  Vector data[8][16];
};

__attribute__((tls_model("initial-exec"))) thread_local Tiles tiles;

}  // namespace

bool RunVectorInstruction(Machine& machine) {
  enum Opcode : uint8_t { kDpbusd = 0x50, kDpwssd = 0x52, kPermi2b = 0x75, kPermt2b = 0x7D, kPermb = 0x8D };
  const uint8_t* code = machine.code();
  if (code[0] != 0x62 || (code[1] & 7) != 2 || (code[2] & 0x83) != 1) return false;
  const int bytes = 16 << (code[3] >> 5 & 3);
  const bool broadcasts = (code[3] & 0x10) != 0, zeroes = (code[3] & 0x80) != 0;
  const ModRm operands(machine, 5, code[1], broadcasts ? 4 : bytes);
  const int destination = operands.reg | (~code[1] & 0x10);
  const Vector old = machine.vector(destination), first = machine.vector((~code[2] >> 3 & 15) | (~code[3] & 8) << 1);
  Vector second = machine.vector(operands.rm | (~code[1] & 0x40) >> 2), result = old;
  for (int i = 0; operands.is_memory && i < bytes; ++i) second[i] = operands.address()[broadcasts ? i % 4 : i];

  const int element = code[4] == kDpbusd || code[4] == kDpwssd ? 4 : 1;
  const auto pick = [&](int index, const Vector& low, const Vector& high) {
    return ((index & bytes) == 0 ? low : high)[index % bytes];
  };
  for (int i = 0; i < bytes; i += element) {
    switch (code[4]) {
      case kDpbusd:
        AddProducts<uint8_t, int8_t>(&first[i], &second[i], &result[i]);
        break;
      case kDpwssd:
        AddProducts<int16_t, int16_t>(&first[i], &second[i], &result[i]);
        break;
      case kPermi2b:
        result[i] = pick(old[i], first, second);
        break;
      case kPermt2b:
        result[i] = pick(first[i], old, second);
        break;
      case kPermb:
        result[i] = pick(first[i], second, second);
        break;
      default:
        return false;
    }
  }
  const uint64_t mask = (code[3] & 7) == 0 ? ~uint64_t{0} : machine.mask(code[3] & 7);
  for (int i = 0; i < 64; ++i) {
    if (i >= bytes || (mask >> (i / element) & 1) == 0) result[i] = i >= bytes || zeroes ? 0 : old[i];
  }
  machine.SetVector(destination, result);
  machine.Advance(operands.length);
  return true;
}

bool RunAvxVnniInstruction(Machine& machine) {
  enum Opcode : uint8_t { kDpbusd = 0x50, kDpwssd = 0x52 };
  const uint8_t* code = machine.code();
  if (code[0] != 0xC4 || (code[1] & 31) != 2 || (code[2] & 0x83) != 1) return false;
  if (code[3] != kDpbusd && code[3] != kDpwssd) return false;
  const int bytes = (code[2] & 4) != 0 ? 32 : 16;
  const ModRm operands(machine, 4, code[1], 1);
  const Vector first = machine.vector(~code[2] >> 3 & 15);
  Vector second = machine.vector(operands.rm), result = machine.vector(operands.reg);
  if (operands.is_memory) std::copy_n(operands.address(), bytes, second.begin());
  const auto add_products = code[3] == kDpbusd ? AddProducts<uint8_t, int8_t> : AddProducts<int16_t, int16_t>;
  for (int i = 0; i < bytes; i += 4) add_products(&first[i], &second[i], &result[i]);
  std::fill(result.begin() + bytes, result.end(), 0);
  machine.SetVector(operands.reg, result);
  machine.Advance(operands.length);
  return true;
}

bool RunTileInstruction(Machine& machine) {
  // The opcode above the implied prefix.
  enum Opcode : uint16_t {
    kConfigure = 0x490,
    kSaveConfiguration = 0x491,
    kZero = 0x493,
    kLoadOnce = 0x4B1,
    kStore = 0x4B2,
    kLoad = 0x4B3,
    kDpbusd = 0x5E1,
    kDpbssd = 0x5E3
  };
  const uint8_t* code = machine.code();
  if (code[0] != 0xC4 || (code[1] & 31) != 2) return false;
  const ModRm operands(machine, 4, code[1], 1);
  const int opcode = code[3] << 4 | (code[2] & 3), tile = operands.reg, rows = tiles.rows[tile],
            bytes = tiles.row_bytes[tile];
  if (opcode > kSaveConfiguration && (tiles.palette != 1 || rows == 0 || rows > 16 || bytes > 64)) return false;
  switch (opcode) {
    case kConfigure:  // Without an operand, it releases the tiles.
      tiles = {};
      if (operands.is_memory) std::memcpy(&tiles, operands.address(), 64);
      break;
    case kSaveConfiguration:
      std::memcpy(operands.address(), &tiles, 64);
      break;
    case kZero:
      std::ranges::fill(tiles.data[tile], Vector{});
      break;
    case kLoad:
    case kLoadOnce:
      for (int row = 0; row < rows; ++row)
        std::copy_n(operands.base + row * operands.scaled_index, bytes, tiles.data[tile][row].begin());
      break;
    case kStore:
      for (int row = 0; row < rows; ++row)
        std::copy_n(tiles.data[tile][row].begin(), bytes, operands.base + row * operands.scaled_index);
      break;
    case kDpbusd:
    case kDpbssd: {
      const auto add_products = opcode == kDpbusd ? AddProducts<uint8_t, int8_t> : AddProducts<int8_t, int8_t>;
      const int a = operands.rm, b = ~code[2] >> 3 & 15;
      if (tiles.rows[a] != rows || tiles.row_bytes[a] != 4 * tiles.rows[b] || tiles.row_bytes[b] != bytes) return false;
      for (int row = 0; row < rows; ++row) {
        for (size_t quad = 0; quad < tiles.rows[b]; ++quad) {
          for (int i = 0; i < bytes; i += 4)
            add_products(&tiles.data[a][row][4 * quad], &tiles.data[b][quad][i], &tiles.data[tile][row][i]);
        }
      }
      break;
    }
    default:
      return false;
  }
  machine.Advance(operands.length);
  return true;
}

}  // namespace bitlane::emulation
