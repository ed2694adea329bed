// Expressions with PostgreSQL's meaning. They are immutable trees, typed as they are built. A
// builder throws kUnsupported for whatever the core cannot compute exactly.
#pragma once

#include <memory>
#include <vector>

#include "core/base/value.h"
#include "core/exec/like.h"

namespace carbonlake::exec {

// In the order of cl_op.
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
  kCase,  // Conditions and results in turn, and last the result for all other rows.
  kColumn,
  kConstant,
  kRange,
  kIn,
  kLike,
  kCast,
  kTruncate,
  kExtract,
};

// In the order of cl_time_unit.
enum class TimeUnit { kSecond, kMinute, kHour, kDay, kWeek, kMonth, kQuarter, kYear };

// The values between two ends. A NULL end means no limit.
struct Range {
  Value low;
  Value high;
  bool low_inclusive = true;
  bool high_inclusive = true;
};

struct Expr;
using ExprPtr = std::shared_ptr<const Expr>;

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
  TimeUnit unit = TimeUnit::kDay;
};

// `column` indexes the query's columns.
ExprPtr MakeColumn(int column, const Type& type);
ExprPtr MakeConstant(const Value& value, const Type& type);

// For the operators from kAnd to kCase. Operands are cast to a common type.
ExprPtr MakeCall(Op op, std::vector<ExprPtr> args);

// The ends and the list are at the input's scale, but need not fit its type.
ExprPtr MakeRange(ExprPtr input, Range range);
ExprPtr MakeIn(ExprPtr input, std::vector<Value> list);

ExprPtr MakeLike(ExprPtr input, std::string_view pattern);

// A decimal `type` must hold every value of the input; with precision 0, the builder picks one.
ExprPtr MakeCast(ExprPtr input, Type type);

// date_trunc of a zoneless timestamp, and extract from that or from a date.
ExprPtr MakeTimePart(Op op, ExprPtr input, TimeUnit unit);

// Adds the columns that `expr` reads to `columns`, each once.
void CollectColumns(const Expr& expr, std::vector<int>* columns);

}  // namespace carbonlake::exec
