#include "core/table/rules/rule_expr.h"

#include <algorithm>
#include <memory>

#include "core/base/calendar.h"
#include "core/base/error.h"
#include "core/delta/value_text.h"
#include "core/exec/like.h"

namespace carbonlake::rules {
namespace {

// Every integer up to this is a float.
constexpr Int128 kMaxWholeFloat = Int128{1} << 24;

Scalar Exact(Int128 value) { return {.is_null = false, .exact = value}; }
Scalar Real(double value) { return {.is_null = false, .real = value}; }

bool IsExactNumber(const Type& type) { return type.integer() || type.id == TypeId::kDecimal; }
bool IsNumber(const Type& type) { return IsExactNumber(type) || type.floating(); }

int IntegerBits(const Type& type) {
  return 8 << (static_cast<int>(type.id) - static_cast<int>(TypeId::kInt8));
}

// The digits before the point, as Spark counts them.
int WholeDigits(const Type& type) {
  if (!type.integer()) return type.precision - type.scale;
  const int bits = IntegerBits(type);
  return bits == 8 ? 3 : bits == 16 ? 5 : bits == 32 ? 10 : 20;
}

// Spark rounds what needs more digits than it has.
Type DecimalOf(int whole_digits, int scale) {
  if (whole_digits + scale > kMaxDecimalDigits) RefuseTerm("numbers of more than 38 digits");
  return Type::Decimal(whole_digits + scale, scale);
}

// Gives NULL for NULL.
Term Map(Term input, const Type& type, std::function<Scalar(const Scalar&)> function) {
  return {type,
          [compute = std::move(input.compute), function = std::move(function)](const Cell* row) {
            const Scalar value = compute(row);
            return value.is_null ? value : function(value);
          },
          input.is_literal};
}

Term Rescale(Term input, const Type& type) {
  const Int128 factor = PowerOfTen(type.scale - input.type.scale);
  return Map(std::move(input), type, [=](const Scalar& v) { return Exact(v.exact * factor); });
}

Term AsDouble(Term input) {
  if (input.type.floating()) return {Type::Of(TypeId::kDouble), std::move(input.compute)};
  const int scale = input.type.scale;
  return Map(std::move(input), Type::Of(TypeId::kDouble), [=](const Scalar& v) {
    if (scale == 0) return Real(static_cast<double>(v.exact));
    // By way of text, so that it is rounded once.
    const Value real = delta::ParseValue(delta::FormatDecimal(v.exact, scale),
                                         Type::Of(TypeId::kDouble), delta::Rounding::kExact)
                           .value_or(0.0);
    return Real(std::get<double>(real));
  });
}

// Spark's modes differ on whether a float and an integer meet as floats or as doubles.
void CheckMeetsFloat(const Term& real, const Term& other) {
  if (real.type.id != TypeId::kFloat || !other.type.integer()) return;
  if (IntegerBits(other.type) <= 16) return;
  const Int128 value = other.is_literal ? other.compute(nullptr).exact : kMaxWholeFloat + 1;
  if (value > kMaxWholeFloat || value < -kMaxWholeFloat) RefuseTerm("a float with a large integer");
}

// Brings both to one type.
void Unify(Term* left, Term* right) {
  if (left->is_null_literal()) left->type = right->type;
  if (right->is_null_literal()) right->type = left->type;
  const Type a = left->type;
  const Type b = right->type;
  if (a.id > TypeId::kBinary || b.id > TypeId::kBinary) RefuseTerm("a nested value");
  if (a == b) return;
  if (a.integer() && b.integer()) {
    left->type = right->type = a.id > b.id ? a : b;
  } else if (IsExactNumber(a) && IsExactNumber(b)) {
    const Type common =
        DecimalOf(std::max(WholeDigits(a), WholeDigits(b)), std::max(a.scale, b.scale));
    *left = Rescale(std::move(*left), common);
    *right = Rescale(std::move(*right), common);
  } else if (IsNumber(a) && IsNumber(b)) {
    CheckMeetsFloat(*left, *right);
    CheckMeetsFloat(*right, *left);
    *left = AsDouble(std::move(*left));
    *right = AsDouble(std::move(*right));
  } else if (a.id == TypeId::kString && left->is_literal) {
    *left = CastTerm(std::move(*left), b);
  } else if (b.id == TypeId::kString && right->is_literal) {
    *right = CastTerm(std::move(*right), a);
  } else {
    RefuseTerm(Cat(a.ToString(), " together with ", b.ToString()));
  }
}

int Order(Kind kind, const Scalar& a, const Scalar& b) {
  if (kind == Kind::kDouble) return CompareDoubles(a.real, b.real);
  if (kind == Kind::kBytes) return a.text.compare(b.text);
  return int{a.exact > b.exact} - int{a.exact < b.exact};
}

bool Satisfies(Comparison comparison, int order) {
  switch (comparison) {
    case Comparison::kNotEqual:
      return order != 0;
    case Comparison::kLess:
      return order < 0;
    case Comparison::kLessOrEqual:
      return order <= 0;
    case Comparison::kGreater:
      return order > 0;
    case Comparison::kGreaterOrEqual:
      return order >= 0;
    default:
      return order == 0;
  }
}

// A decimal's type was chosen to hold any result.
Scalar Fit(Int128 value, const Type& type) {
  if (type.integer()) {
    const Int128 limit = Int128{1} << (IntegerBits(type) - 1);
    if (value < -limit || value >= limit) {
      throw Error(ErrorCode::kNumericOutOfRange,
                  Cat("a constraint of the Delta table overflows type ", type.ToString()));
    }
  }
  return Exact(value);
}

Scalar Calculate(char op, const Type& type, const Scalar& a, const Scalar& b) {
  if (type.floating()) {
    return Real(op == '+' ? a.real + b.real : op == '-' ? a.real - b.real : a.real * b.real);
  }
  if (op == '%') return b.exact == 0 ? Scalar() : Exact(a.exact % b.exact);
  return Fit(op == '+'   ? a.exact + b.exact
             : op == '-' ? a.exact - b.exact
                         : a.exact * b.exact,
             type);
}

// Prepares the operands, and returns the type of the result.
Type ArithmeticType(char op, Term* left, Term* right) {
  const Type a = left->type;
  const Type b = right->type;
  const bool integers = a.integer() && b.integer();
  const bool exact = IsExactNumber(a) && IsExactNumber(b);
  const bool doubles = a.id == TypeId::kDouble || b.id == TypeId::kDouble;
  if (!IsNumber(a) || !IsNumber(b) || !(exact || doubles) || (op == '%' && !integers)) {
    RefuseTerm(Cat(a.ToString(), ' ', op, ' ', b.ToString()));
  }
  if (exact && !integers && op == '*') {
    return DecimalOf(WholeDigits(a) + WholeDigits(b) + 1, a.scale + b.scale);
  }
  Unify(left, right);
  if (!exact || integers) return left->type;
  return DecimalOf(WholeDigits(left->type) + 1, left->type.scale);
}

void RequireBoolean(const Term& term) {
  if (term.type.id != TypeId::kBool && !term.is_null_literal()) {
    RefuseTerm(Cat(term.type.ToString(), " as a condition"));
  }
}

// `decisive` is the value of one operand that settles the result.
Term Connect(std::vector<Term> terms, bool decisive) {
  if (terms.size() == 1) return std::move(terms[0]);
  for (const Term& term : terms) RequireBoolean(term);
  return {Type::Of(TypeId::kBool), [terms = std::move(terms), decisive](const Cell* row) {
            Scalar result = Exact(!decisive);
            for (const Term& term : terms) {
              const Scalar value = term.compute(row);
              if (!value.is_null && (value.exact != 0) == decisive) return value;
              result.is_null |= value.is_null;
            }
            return result;
          }};
}

Term Coalesce(std::vector<Term> terms) {
  if (terms.size() != 2) RefuseTerm("coalesce of other than two values");
  Unify(&terms[0], &terms[1]);
  const Type type = terms[0].type;
  return {type, [terms = std::move(terms)](const Cell* row) {
            const Scalar first = terms[0].compute(row);
            return first.is_null ? terms[1].compute(row) : first;
          }};
}

// A timestamp's day depends on the writer's time zone, unless it has none.
Term AsDate(Term input) {
  if (input.type.id == TypeId::kDate) return input;
  if (input.type.id != TypeId::kTimestampNtz) {
    RefuseTerm(Cat("the date of a ", input.type.ToString()));
  }
  return Map(std::move(input), Type::Of(TypeId::kDate), [](const Scalar& v) {
    return Exact(FloorDiv(static_cast<int64_t>(v.exact), kMicrosPerDay));
  });
}

// Without a zone, the text of a timestamp depends on the writer's; with one, that of the others.
bool SuitsType(std::string_view text, TypeId id) {
  constexpr size_t kDateBytes = 10;
  if (text.size() < kDateBytes || text[4] != '-' || text[7] != '-') return false;
  const bool has_zone = text.find_first_of("Z+-", kDateBytes) != std::string_view::npos;
  return id == TypeId::kDate || (id == TypeId::kTimestampNtz && !has_zone) ||
         (id == TypeId::kTimestamp && has_zone);
}

}  // namespace

void RefuseTerm(std::string_view what) {
  throw Error(ErrorCode::kUnsupported, Cat("It uses ", what, '.'));
}

Term ColumnTerm(const Schema& schema, int field) {
  const Type& type = schema.at(field).type;
  return {type, [field, kind = type.kind()](const Cell* row) -> Scalar {
            const Cell& cell = row[field];
            if (cell.is_null) return {};
            if (kind == Kind::kDouble) return Real(cell.real);
            if (kind != Kind::kBytes) return Exact(kind == Kind::kInt64 ? cell.int64 : cell.int128);
            return {.is_null = false, .text = {cell.bytes.data, cell.bytes.size}};
          }};
}

Term LiteralTerm(const Value& value, const Type& type) {
  return {type,
          [value](const Cell*) -> Scalar {
            if (const auto* exact = std::get_if<Int128>(&value)) return Exact(*exact);
            if (const auto* real = std::get_if<double>(&value)) return Real(*real);
            if (IsNull(value)) return {};
            return {.is_null = false, .text = std::get<std::string>(value)};
          },
          /*is_literal=*/true};
}

Term ShareTerm(const Term& term) {
  return {term.type,
          [shared = std::make_shared<const Term>(term)](const Cell* row) {
            return shared->compute(row);
          },
          term.is_literal};
}

Term CastTerm(Term input, const Type& type) {
  if (input.type == type) return input;
  if (input.type.id == TypeId::kString && input.is_literal) {
    const std::string_view text = input.compute(nullptr).text;
    const auto value = SuitsType(text, type.id)
                           ? delta::ParseValue(text, type, delta::Rounding::kExact)
                           : std::nullopt;
    if (!value) RefuseTerm(Cat("the string '", text, "' as a ", type.ToString()));
    return LiteralTerm(*value, type);
  }
  if (type.id == TypeId::kDate) return AsDate(std::move(input));
  RefuseTerm(Cat("a cast from ", input.type.ToString(), " to ", type.ToString()));
}

Term CompareTerms(Comparison comparison, Term left, Term right) {
  Unify(&left, &right);
  const Kind kind = left.type.kind();
  return {Type::Of(TypeId::kBool),
          [comparison, kind, left = std::move(left), right = std::move(right)](const Cell* row) {
            const Scalar a = left.compute(row);
            const Scalar b = right.compute(row);
            if (!a.is_null && !b.is_null) return Exact(Satisfies(comparison, Order(kind, a, b)));
            return comparison == Comparison::kSame ? Exact(a.is_null == b.is_null) : Scalar();
          }};
}

Term CombineTerms(char op, Term left, Term right) {
  const Type type = ArithmeticType(op, &left, &right);
  return {type, [op, type, left = std::move(left), right = std::move(right)](const Cell* row) {
            const Scalar a = left.compute(row);
            const Scalar b = right.compute(row);
            return a.is_null || b.is_null ? Scalar() : Calculate(op, type, a, b);
          }};
}

Term AndTerms(std::vector<Term> terms) { return Connect(std::move(terms), false); }
Term OrTerms(std::vector<Term> terms) { return Connect(std::move(terms), true); }

Term NotTerm(Term input) {
  RequireBoolean(input);
  return Map(std::move(input), Type::Of(TypeId::kBool),
             [](const Scalar& v) { return Exact(v.exact == 0); });
}

Term IsNullTerm(Term input) {
  return {Type::Of(TypeId::kBool), [compute = std::move(input.compute)](const Cell* row) {
            return Exact(compute(row).is_null);
          }};
}

Term LikeTerm(Term input, const Term& pattern) {
  if (input.type.id != TypeId::kString || pattern.type.id != TypeId::kString ||
      !pattern.is_literal) {
    RefuseTerm("LIKE of other than a string and a literal");
  }
  return Map(std::move(input), Type::Of(TypeId::kBool),
             [like = exec::LikePattern(pattern.compute(nullptr).text)](const Scalar& v) {
               return Exact(like.Matches(v.text));
             });
}

Term CallTerm(const std::string& name, std::vector<Term> arguments) {
  if (name == "coalesce") return Coalesce(std::move(arguments));
  if (arguments.size() != 1) RefuseTerm(Cat("the function ", name));
  Term& input = arguments[0];
  const Type type = input.type;
  if ((name == "length" || name == "char_length" || name == "character_length") &&
      type.id == TypeId::kString) {
    return Map(std::move(input), Type::Of(TypeId::kInt32), [](const Scalar& v) {
      return Exact(std::ranges::count_if(v.text, [](char byte) { return (byte & 0xC0) != 0x80; }));
    });
  }
  if (name == "abs" && IsNumber(type)) {
    return Map(std::move(input), type, [type](const Scalar& v) {
      return type.floating() ? Real(std::fabs(v.real)) : Fit(std::max(v.exact, -v.exact), type);
    });
  }
  if (name == "year" || name == "month" || name == "day") {
    return Map(AsDate(std::move(input)), Type::Of(TypeId::kInt32),
               [unit = name[0]](const Scalar& v) {
                 const CivilDate date = CivilFromDays(static_cast<int64_t>(v.exact));
                 return Exact(unit == 'y' ? date.year : unit == 'm' ? date.month : date.day);
               });
  }
  RefuseTerm(Cat("the function ", name));
}

}  // namespace carbonlake::rules
