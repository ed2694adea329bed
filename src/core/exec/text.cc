#include "core/exec/text.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>
#include <utility>

#include "core/base/error.h"
#include "core/exec/function.h"
#include "core/exec/kernels.h"

namespace carbonlake::exec {
namespace {

using Text = std::string_view;

constexpr uint64_t kHighBits = 0x8080808080808080;

// Any longer, and one batch would take hundreds of megabytes.
constexpr int64_t kMaxPaddedLength = 10'000;

bool IsContinuation(char byte) { return (byte & 0xC0) == 0x80; }

// The first eight bytes, with zeros past the end. Reads into the padding.
uint64_t FirstWord(const char* data, size_t size) {
  const auto word = LoadUnaligned<uint64_t>(data);
  return size >= 8 ? word : word & ((uint64_t{1} << (8 * size)) - 1);
}

inline bool IsAscii(Text text) {
  const size_t whole = text.size() & ~size_t{7};
  uint64_t all = whole < text.size() ? FirstWord(&text[whole], text.size() - whole) : 0;
  for (size_t at = 0; at < whole; at += 8) all |= LoadUnaligned<uint64_t>(&text[at]);
  return (all & kHighBits) == 0;
}

// All the strings of a vector in which they are adjacent.
Text Joined(const Vector& in) {
  const Text* strings = in.data<Text>();
  return {strings[0].data(), strings[in.size - 1].data() + strings[in.size - 1].size()};
}

int64_t CountCharacters(Text text) {
  size_t count = text.size();
  for (size_t at = 0; at < text.size(); at += 8) {
    const uint64_t word = FirstWord(&text[at], text.size() - at);
    count -= ((word & ~(word << 1) & kHighBits) >> 7) * 0x0101010101010101 >> 56;
  }
  return static_cast<int64_t>(count);
}

// The bytes that the first `count` characters take.
inline size_t PrefixBytes(Text text, int64_t count) {
  if (count <= 0) return 0;
  if (static_cast<size_t>(count) >= text.size()) return text.size();
  if (IsAscii(text.substr(0, count))) return count;
  size_t at = 0;
  for (; count > 0 && at < text.size(); --count) {
    for (++at; at < text.size() && IsContinuation(text[at]);) ++at;
  }
  return at;
}

size_t SuffixBytes(Text text, int64_t count) {
  size_t at = text.size();
  for (; count > 0 && at > 0; --count) {
    for (--at; at > 0 && IsContinuation(text[at]);) --at;
  }
  return text.size() - at;
}

size_t Find(Text text, Text needle, size_t from = 0) {
  const char* hit = FindSubstring(text.data() + from, text.data() + text.size(), needle);
  return hit != nullptr ? hit - text.data() : Text::npos;
}

Text SubstringFrom(Text text, int64_t start) { return text.substr(PrefixBytes(text, start - 1)); }

inline Text Substring(Text text, int64_t start, int64_t count) {
  if (count < 0) throw Error(ErrorCode::kSubstring, "negative substring length not allowed");
  text = SubstringFrom(text, start);
  return text.substr(0, PrefixBytes(text, count + std::min<int64_t>(start - 1, 0)));
}

Text Left(Text text, int64_t count) {
  return text.substr(
      0, count >= 0 ? PrefixBytes(text, count) : text.size() - SuffixBytes(text, -count));
}

Text Right(Text text, int64_t count) {
  return text.substr(count >= 0 ? text.size() - SuffixBytes(text, count)
                                : PrefixBytes(text, -count));
}

bool IsAmong(Text character, Text set) {
  return set.size() == 1 ? character[0] == set[0] : set.find(character) != Text::npos;
}

Text TrimLeft(Text text, Text set) {
  while (!text.empty() && IsAmong(Left(text, 1), set)) text = Right(text, -1);
  return text;
}

Text TrimRight(Text text, Text set) {
  while (!text.empty() && IsAmong(Right(text, 1), set)) text = Left(text, -1);
  return text;
}

Text TrimPadding(Text text) { return text.substr(0, text.find_last_not_of(' ') + 1); }

int64_t Position(Text text, Text needle) {
  const size_t at = needle.empty() ? 0 : Find(text, needle);
  return at == Text::npos ? 0 : CountCharacters(text.substr(0, at)) + 1;
}

Text SplitPart(Text text, Text separator, int64_t field) {
  if (field == 0) throw Error(ErrorCode::kInvalidArgument, "field position must not be zero");
  if (separator.empty()) return field == 1 || field == -1 ? text : Text();
  if (field < 0) {
    field += 2;
    for (size_t at = 0; (at = Find(text, separator, at)) != Text::npos; at += separator.size()) {
      ++field;
    }
  }
  for (; field > 0; --field) {
    const size_t end = Find(text, separator);
    if (field == 1) return text.substr(0, end);
    if (end == Text::npos) break;
    text.remove_prefix(end + separator.size());
  }
  return {};
}

void Replace(std::string& out, Text text, Text from, Text to) {
  for (size_t at = 0; !from.empty() && (at = Find(text, from)) != Text::npos;) {
    out.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
    if (to.size() > from.size()) CheckStringsSize(out.size());
  }
  out += text;
}

template <bool kLeft>
void Pad(std::string& out, Text text, int64_t length, Text fill) {
  text = text.substr(0, PrefixBytes(text, length));
  if (!kLeft) out += text;
  const int64_t fill_length = CountCharacters(fill);
  for (int64_t rest = length - CountCharacters(text); rest > 0 && fill_length > 0;
       rest -= fill_length) {
    out += Left(fill, rest);
  }
  if (kLeft) out += text;
}

void Concatenate(KernelCall& call) {
  constexpr size_t kShortBytes = 32;
  const uint32_t size = call.size();
  size_t total_bytes = 0;
  for (const Vector* arg : call.args) {
    for (uint32_t i = 0; i < size; ++i) total_bytes += arg->data<Text>()[i].size();
  }
  CheckStringsSize(total_bytes);
  char* next = call.scratch[0].value_buffer.Reserve<char>(total_bytes);
  Text* results = call.out.MakeFlat<Text>(size);
  const uint8_t* valid = call.PropagateNulls();
  for (uint32_t i = 0; i < size; ++i) {
    const char* start = next;
    for (const Vector* arg : call.args) {
      const Text piece = valid == nullptr || valid[i] != 0 ? arg->data<Text>()[i] : Text();
      // A copy of a fixed size is far quicker, and both sides have padding for it.
      if (piece.size() > kShortBytes) {
        std::memcpy(next, piece.data(), piece.size());
      } else if (!piece.empty()) {
        std::memcpy(next, piece.data(), kShortBytes);
      }
      next += piece.size();
    }
    results[i] = {start, next};
  }
  call.out.adjacent = true;
}

void Length(KernelCall& call) {
  const Vector& in = call.arg(0);
  const Text* strings = in.data<Text>();
  if (in.adjacent && IsAscii(Joined(in))) {
    MapRows<int64_t>(call, [=](uint32_t i) { return strings[i].size(); });
  } else {
    MapRows<int64_t>(call, [=](uint32_t i) { return CountCharacters(strings[i]); });
  }
}

// The kernel of a function of one row's operands, which returns its result or appends it.
template <auto kFunction, typename Result, typename... Args, size_t... kIndex>
void RunOnRows(KernelCall& call, Result (* /*function*/)(Args...), std::index_sequence<kIndex...>) {
  const std::tuple columns{call.arg(kIndex).data<Args>()...};
  MapRows<Result>(call, [=](uint32_t i) { return kFunction(std::get<kIndex>(columns)[i]...); });
}

template <auto kFunction, typename... Args, size_t... kIndex>
void RunOnRows(KernelCall& call, void (* /*function*/)(std::string&, Args...),
               std::index_sequence<kIndex...>) {
  const std::tuple columns{call.arg(kIndex).data<Args>()...};
  BuildStrings(call,
               [=](uint32_t i, auto& out) { kFunction(out, std::get<kIndex>(columns)[i]...); });
}

template <auto kFunction, size_t kArgs>
void RowKernel(KernelCall& call) {
  RunOnRows<kFunction>(call, kFunction, std::make_index_sequence<kArgs>());
}

int64_t OctetLength(Text text) { return static_cast<int64_t>(text.size()); }

struct TextFunction {
  Op op;
  std::string_view operands;  // A letter for each: text or integer.
  TypeId result;
  void (*kernel)(KernelCall&);
};

constexpr std::array<TextFunction, 15> kTextFunctions = {{
    {Op::kLength, "t", TypeId::kInt32, Length},
    {Op::kOctetLength, "t", TypeId::kInt32, RowKernel<OctetLength, 1>},
    {Op::kSubstring, "ti", TypeId::kString, RowKernel<SubstringFrom, 2>},
    {Op::kSubstring, "tii", TypeId::kString, RowKernel<Substring, 3>},
    {Op::kLeft, "ti", TypeId::kString, RowKernel<Left, 2>},
    {Op::kRight, "ti", TypeId::kString, RowKernel<Right, 2>},
    {Op::kTrimLeft, "tt", TypeId::kString, RowKernel<TrimLeft, 2>},
    {Op::kTrimRight, "tt", TypeId::kString, RowKernel<TrimRight, 2>},
    {Op::kTrimPadding, "t", TypeId::kString, RowKernel<TrimPadding, 1>},
    {Op::kPadLeft, "tit", TypeId::kString, RowKernel<Pad<true>, 3>},
    {Op::kPadRight, "tit", TypeId::kString, RowKernel<Pad<false>, 3>},
    {Op::kPosition, "tt", TypeId::kInt32, RowKernel<Position, 2>},
    {Op::kReplace, "ttt", TypeId::kString, RowKernel<Replace, 3>},
    {Op::kConcat, "tt", TypeId::kString, Concatenate},
    {Op::kSplitPart, "tti", TypeId::kString, RowKernel<SplitPart, 3>},
}};

void ChangeAscii(bool upper, Text text, std::string& out) {
  const size_t start = out.size();
  out += text;
  const char first = upper ? 'a' : 'A';
  char* __restrict bytes = out.data() + start;
  for (size_t i = 0; i < text.size(); ++i) {
    bytes[i] =
        static_cast<char>(bytes[i] ^ (static_cast<uint8_t>(bytes[i] - first) < 26 ? 0x20 : 0));
  }
}

void ChangeCase(const LetterCase& letter_case, KernelCall& call) {
  const auto is_simple = [&](Text text) {
    return letter_case.convert == nullptr || (letter_case.plain_ascii && IsAscii(text));
  };
  const Vector& in = call.arg(0);
  const Text* strings = in.data<Text>();
  if (in.adjacent && is_simple(Joined(in))) {
    call.bytes.clear();
    ChangeAscii(letter_case.upper, Joined(in), call.bytes);
    std::copy_n(strings, in.size, call.out.MakeFlat<Text>(in.size));
    call.PropagateNulls();
    return FinishStrings(call);
  }
  BuildStrings(call, [&](uint32_t i, std::string& out) {
    is_simple(strings[i]) ? ChangeAscii(letter_case.upper, strings[i], out)
                          : letter_case.convert(strings[i], out);
  });
}

}  // namespace

ExprPtr MakeTextFunction(Op op, std::vector<ExprPtr> args) {
  std::string operands;
  for (const ExprPtr& arg : args) {
    const TypeId id = arg->type.id;
    operands += id == TypeId::kString || id == TypeId::kBinary ? 't'
                : id == TypeId::kInt32                         ? 'i'
                                                               : '?';
  }
  const auto* function = std::find_if(kTextFunctions.begin(), kTextFunctions.end(), [&](auto& f) {
    return f.op == op && f.operands == operands;
  });
  if (function == kTextFunctions.end())
    RefuseExpr("these operands of a text function are not supported");
  if ((op == Op::kPadLeft || op == Op::kPadRight) &&
      ConstantInteger(args[1]).value_or(INT64_MAX) > kMaxPaddedLength) {
    RefuseExpr(Cat("the length to pad to is not a literal of at most ", kMaxPaddedLength));
  }
  if (op == Op::kTrimPadding && args[0]->op == op) return args[0];
  if (op == Op::kConcat && args[0]->op == op) {
    const ExprPtr earlier = args[0];
    args.erase(args.begin());
    args.insert(args.begin(), earlier->args.begin(), earlier->args.end());
  }
  const std::optional<int64_t> last = ConstantInteger(args.back());
  const bool fallible = (op == Op::kSubstring && args.size() == 3 && last.value_or(-1) < 0) ||
                        (op == Op::kSplitPart && last.value_or(0) == 0);
  return FinishExpr({.op = op,
                     .type = Type::Of(function->result),
                     .args = std::move(args),
                     .fallible = fallible,
                     .kernel = function->kernel});
}

ExprPtr MakeChangeCase(const ExprPtr& input, LetterCase letter_case) {
  const std::string signature = Cat(letter_case.upper ? "upper " : "lower ", letter_case.name);
  return FinishExpr({.op = Op::kFunction,
                     .type = input->type,
                     .args = {input},
                     .kernel = [letter_case = std::move(letter_case)](
                                   KernelCall& call) { ChangeCase(letter_case, call); },
                     .signature = signature});
}

}  // namespace carbonlake::exec
