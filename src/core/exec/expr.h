// Expressions with PostgreSQL's meaning. They are immutable trees, typed as they are built. A
// builder throws kUnsupported for whatever the core cannot compute exactly.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/value.h"
#include "core/exec/like.h"

namespace carbonlake::exec {

// Up to kSplitPart, in the order of cl_op, which describes the operands.
enum class Op {
  kAnd,
  kOr,
  kNot,
  kIsNull,
  kEqual,
  kLess,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kModulo,
  kCase,
  kCoalesce,
  kGreatest,
  kLeast,
  kAbs,
  kSign,
  kRound,
  kTrunc,
  kFloor,
  kCeil,
  kMidnight,
  kLength,
  kOctetLength,
  kSubstring,
  kLeft,
  kRight,
  kTrimLeft,
  kTrimRight,
  kTrimPadding,
  kPadLeft,
  kPadRight,
  kPosition,
  kReplace,
  kConcat,
  kSplitPart,
  kColumn,
  kConstant,
  kRange,
  kIn,
  kLike,
  kCast,
  kFunction,  // Any other kernel.
};

// The values between two ends. A NULL end means no limit.
struct Range {
  Value low;
  Value high;
  bool low_inclusive = true;
  bool high_inclusive = true;
};

struct Expr;
using ExprPtr = std::shared_ptr<const Expr>;

// Computes a function for a batch: see function.h. Each thread runs a copy, which may keep state.
struct KernelCall;
using Kernel = std::function<void(KernelCall&)>;

struct Expr {
  static constexpr int kNoColumn = -1;
  static constexpr int kManyColumns = -2;

  Op op = Op::kConstant;
  Type type;
  std::vector<ExprPtr> args;
  int column = kNoColumn;  // The one column that the tree reads, if there is just one.
  bool fallible = false;   // Some value could make the tree raise an error.

  Value value;              // kConstant.
  Range range;              // kRange. Ends of integer kinds are inclusive.
  std::vector<Value> list;  // kIn: sorted, without NULLs.
  std::shared_ptr<const LikePattern> pattern;
  Kernel kernel;          // Set if the result is a function of all the operands' values.
  std::string signature;  // Whatever else decides the result: a function's name and settings.

  // Set if the result does not fall when the first operand rises by this much or more.
  std::optional<int64_t> disorder;
  // Set for a decimal of which PostgreSQL shows fewer digits than the type's scale in some rows.
  ExprPtr display_scale;
  double size = 1;  // The nodes that a row passes through, with repeats.

  bool predicate() const { return op <= Op::kLess || (op >= Op::kRange && op <= Op::kLike); }
};

// `column` indexes the query's columns.
ExprPtr MakeColumn(int column, const Type& type);
ExprPtr MakeConstant(const Value& value, const Type& type);

// For the operators of cl_op. Operands are cast to a common type.
ExprPtr MakeCall(Op op, std::vector<ExprPtr> args);

// The ends and the list are at the input's scale, but need not fit its type. A test of a function
// that keeps the order of a column becomes, or is joined by, a test of that column.
ExprPtr MakeRange(ExprPtr input, Range range);
ExprPtr MakeIn(ExprPtr input, std::vector<Value> list);

ExprPtr MakeLike(ExprPtr input, std::string_view pattern);

// A decimal `type` of precision 0 stands for one that holds the input.
ExprPtr MakeCast(ExprPtr input, Type type);

// The same node over other operands of the same types, which has no display scale of its own.
ExprPtr WithArgs(const Expr& expr, std::vector<ExprPtr> args);

// Equal, in any process, only for trees that compute the same values. `name` identifies a column.
std::string Fingerprint(const Expr& expr, const std::function<std::string(int column)>& name);

// Adds the columns that `expr` reads to `columns`, each once.
void CollectColumns(const Expr& expr, std::vector<int>* columns);

}  // namespace carbonlake::exec
