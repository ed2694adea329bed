// The expressions of a Delta table's constraints, with Spark's meaning, computed a row at a time.
//
// Each builder throws kUnsupported unless the result is the same in every version and mode of
// Spark. An overflow, which Spark may wrap around, is an error here.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/cell.h"
#include "core/base/value.h"

namespace carbonlake::rules {

// The member that is set follows from the term's type. Text is borrowed from the row or the term.
struct Scalar {
  bool is_null = true;
  Int128 exact = 0;
  double real = 0;
  std::string_view text;
};

// Immutable. Copies are deep.
struct Term {
  Type type;
  std::function<Scalar(const Cell* row)> compute;
  bool is_literal = false;  // Then `compute` takes a null row.

  bool is_null_literal() const { return is_literal && compute(nullptr).is_null; }
};

enum class Comparison { kEqual, kNotEqual, kLess, kLessOrEqual, kGreater, kGreaterOrEqual, kSame };

// `what` completes the sentence "It uses".
[[noreturn]] void RefuseTerm(std::string_view what);

Term ColumnTerm(const Schema& schema, int field);
Term LiteralTerm(const Value& value, const Type& type);

// The same term, whose copies share their memory.
Term ShareTerm(const Term& term);

// A string literal as a date or a timestamp, or any term as its own type.
Term CastTerm(Term input, const Type& type);

// kSame is "<=>", which is never NULL.
Term CompareTerms(Comparison comparison, Term left, Term right);

// `op` is one of "+-*%".
Term CombineTerms(char op, Term left, Term right);

Term AndTerms(std::vector<Term> terms);
Term OrTerms(std::vector<Term> terms);
Term NotTerm(Term input);
Term IsNullTerm(Term input);
Term LikeTerm(Term input, const Term& pattern);

// `name` is in lower case.
Term CallTerm(const std::string& name, std::vector<Term> arguments);

}  // namespace carbonlake::rules
