#include "core/table/rules/rule_parser.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/delta/value_text.h"
#include "core/table/rules/rule_tokens.h"

namespace carbonlake::rules {
namespace {

// These bound the stack, in parsing and in computing, and the work for each row.
constexpr size_t kMaxTextBytes = size_t{64} << 10;
constexpr int kMaxDepth = 64;
constexpr size_t kMaxTerms = 100'000;

constexpr std::pair<std::string_view, Comparison> kComparisons[] = {
    {"=", Comparison::kEqual},     {"==", Comparison::kEqual},
    {"<>", Comparison::kNotEqual}, {"!=", Comparison::kNotEqual},
    {"<", Comparison::kLess},      {"<=", Comparison::kLessOrEqual},
    {">", Comparison::kGreater},   {">=", Comparison::kGreaterOrEqual},
    {"<=>", Comparison::kSame}};

// Spark may take these for functions even where a column has the name.
constexpr std::string_view kAmbiguousWords[] = {"current_date", "current_time", "current_timestamp",
                                                "current_user", "session_user", "user"};

// `text` may start with a minus.
Term NumberTerm(const std::string& text) {
  Type type = Type::Of(TypeId::kInt32);
  const size_t point = text.find('.');
  const auto parse = [&] { return delta::ParseValue(text, type, delta::Rounding::kExact); };
  const auto digits = static_cast<int>(
      std::ranges::count_if(text, [](char letter) { return letter >= '0' && letter <= '9'; }));
  if (text.find('e') != std::string::npos) {
    type = Type::Of(TypeId::kDouble);
  } else if (digits > kMaxDecimalDigits) {
    RefuseTerm("numbers of more than 38 digits");
  } else if (point != std::string::npos) {
    type = Type::Decimal(digits, std::min(digits, static_cast<int>(text.size() - point - 1)));
  } else if (!parse()) {
    type = Type::Of(TypeId::kInt64);
    if (!parse()) type = Type::Decimal(digits, 0);
  }
  const std::optional<Value> value = parse();
  if (!value) RefuseTerm(Cat("the number ", text));
  return LiteralTerm(*value, type);
}

std::optional<Type> TimeTypeNamed(std::string_view name) {
  if (name == "date") return Type::Of(TypeId::kDate);
  if (name == "timestamp_ntz") return Type::Of(TypeId::kTimestampNtz);
  if (name == "timestamp") return Type::Of(TypeId::kTimestamp);
  return std::nullopt;
}

// Each method reads one level of precedence, from the loosest down.
class RuleParser {
 public:
  RuleParser(std::string_view text, const Schema& schema) : schema_(schema) {
    if (text.size() > kMaxTextBytes) RefuseTerm("more than 64 kB of text");
    tokens_ = Tokenize(text);
  }

  Term Whole() {
    Term term = Disjunction();
    if (Peek().kind != RuleToken::kEnd) Unexpected();
    return term;
  }

 private:
  const RuleToken& Peek() const { return tokens_[next_]; }

  // Takes a keyword or a symbol.
  bool Take(std::string_view text) {
    const RuleToken& token = Peek();
    if (token.kind != RuleToken::kWord && token.kind != RuleToken::kSymbol) return false;
    if (token.text != text) return false;
    ++next_;
    return true;
  }

  void Expect(std::string_view text) {
    if (!Take(text)) Unexpected();
  }

  [[noreturn]] void Unexpected() const {
    RefuseTerm(Peek().kind == RuleToken::kEnd
                   ? "an incomplete expression"
                   : Cat('"', Peek().text, "\" in a way that is not understood"));
  }

  // The caller restores the depth.
  void Deepen() {
    if (++depth_ > kMaxDepth) RefuseTerm(Cat("more than ", kMaxDepth, " levels of nesting"));
  }

  // Copies a shared term that stands for `size` tokens.
  Term Repeat(const Term& term, size_t size) {
    repeated_ += size;
    if (repeated_ > kMaxTerms)
      RefuseTerm(Cat("more than ", kMaxTerms, " terms in comparisons by IN and BETWEEN"));
    return term;
  }

  Term Disjunction() {
    const int depth = depth_;
    Deepen();
    std::vector<Term> alternatives;
    do {
      std::vector<Term> conditions;
      do conditions.push_back(Negation());
      while (Take("and"));
      alternatives.push_back(AndTerms(std::move(conditions)));
    } while (Take("or"));
    depth_ = depth;
    return OrTerms(std::move(alternatives));
  }

  Term Negation() {
    if (!Take("not")) return Predicate();
    Deepen();
    Term term = NotTerm(Negation());
    --depth_;
    return term;
  }

  Term Predicate() {
    const size_t size_before = next_ + repeated_;
    Term left = Sum();
    const size_t left_size = next_ + repeated_ - size_before;
    for (const auto& [symbol, comparison] : kComparisons) {
      if (Take(symbol)) return CompareTerms(comparison, std::move(left), Sum());
    }
    const bool is = Take("is");
    const bool negated = Take("not");
    std::optional<Term> test = is ? IsTest(left) : SetTest(left, left_size);
    if (test) return negated ? NotTerm(std::move(*test)) : std::move(*test);
    if (is || negated) Unexpected();
    return left;
  }

  std::optional<Term> IsTest(const Term& left) {
    if (Take("null")) return IsNullTerm(left);
    if (!Take("distinct")) return std::nullopt;
    Expect("from");
    return NotTerm(CompareTerms(Comparison::kSame, left, Sum()));
  }

  std::optional<Term> SetTest(const Term& left, size_t left_size) {
    if (Take("like")) return LikeTerm(left, Sum());
    std::vector<Term> tests;
    if (Take("between")) {
      const Term shared = ShareTerm(left);
      tests.push_back(CompareTerms(Comparison::kGreaterOrEqual, Repeat(shared, left_size), Sum()));
      Expect("and");
      tests.push_back(CompareTerms(Comparison::kLessOrEqual, shared, Sum()));
      return AndTerms(std::move(tests));
    }
    if (!Take("in")) return std::nullopt;
    Expect("(");
    const Term shared = ShareTerm(left);
    for (Term& item : List()) {
      // Spark would cast the whole list to one type, which one item alone does not tell.
      if (item.type.floating() && !left.type.floating()) RefuseTerm("a float in a list");
      tests.push_back(CompareTerms(Comparison::kEqual, Repeat(shared, left_size), std::move(item)));
    }
    return OrTerms(std::move(tests));
  }

  // After the opening parenthesis.
  std::vector<Term> List() {
    std::vector<Term> items;
    do items.push_back(Disjunction());
    while (Take(","));
    Expect(")");
    return items;
  }

  Term Chain(std::string_view operators, Term (RuleParser::*operand)()) {
    const int depth = depth_;
    Term term = (this->*operand)();
    while (Peek().kind == RuleToken::kSymbol &&
           operators.find(Peek().text[0]) != std::string_view::npos) {
      const char op = tokens_[next_++].text[0];
      Deepen();
      term = CombineTerms(op, std::move(term), (this->*operand)());
    }
    depth_ = depth;
    return term;
  }

  Term Sum() { return Chain("+-", &RuleParser::Product); }
  Term Product() { return Chain("*%", &RuleParser::Signed); }

  Term Signed() {
    if (!Take("-")) {
      Term term = Primary();
      return Take("::") ? CastTerm(std::move(term), TypeName()) : term;
    }
    if (Peek().kind == RuleToken::kNumber) return NumberTerm('-' + tokens_[next_++].text);
    return CombineTerms('-', LiteralTerm(Int128{0}, Type::Of(TypeId::kInt8)), Primary());
  }

  Type TypeName() {
    const std::optional<Type> type = TimeTypeNamed(Peek().text);
    if (Peek().kind != RuleToken::kWord || !type) Unexpected();
    ++next_;
    return *type;
  }

  Term Primary() {
    if (Take("(")) {
      Term term = Disjunction();
      Expect(")");
      return term;
    }
    if (Peek().kind == RuleToken::kEnd || Peek().kind == RuleToken::kSymbol) Unexpected();
    const RuleToken& token = tokens_[next_++];
    if (token.kind == RuleToken::kNumber) return NumberTerm(token.text);
    if (token.kind == RuleToken::kString) return LiteralTerm(token.text, Type::Of(TypeId::kString));
    return token.kind == RuleToken::kWord ? Word(token.text) : Column(LowerAscii(token.text));
  }

  Term Word(const std::string& word) {
    const Type boolean = Type::Of(TypeId::kBool);
    if (word == "null") return LiteralTerm({}, boolean);
    if (word == "true" || word == "false") return LiteralTerm(Int128{word == "true"}, boolean);
    if (std::ranges::count(kAmbiguousWords, word) > 0) RefuseTerm(Cat("the word ", word));
    if (const auto type = TimeTypeNamed(word); type && Peek().kind == RuleToken::kString) {
      return CastTerm(Primary(), *type);
    }
    if (!Take("(")) return Column(word);
    if (word != "cast") return CallTerm(word, List());
    Term input = Disjunction();
    Expect("as");
    const Type type = TypeName();
    Expect(")");
    return CastTerm(std::move(input), type);
  }

  Term Column(const std::string& lower_name) const {
    const auto named = [&](const Field& field) { return LowerAscii(field.name) == lower_name; };
    if (std::ranges::count_if(schema_, named) != 1) {
      RefuseTerm(Cat('"', lower_name, "\", which is not the name of one column"));
    }
    return ColumnTerm(schema_,
                      static_cast<int>(std::ranges::find_if(schema_, named) - schema_.begin()));
  }

  const Schema& schema_;
  std::vector<RuleToken> tokens_;
  size_t next_ = 0;
  int depth_ = 0;
  size_t repeated_ = 0;  // The tokens that IN and BETWEEN have, in effect, copied.
};

}  // namespace

Term ParseCondition(std::string_view text, const Schema& schema) {
  Term term = RuleParser(text, schema).Whole();
  if (term.type.id != TypeId::kBool) RefuseTerm(Cat(term.type.ToString(), " as a condition"));
  return term;
}

Term ParseGeneration(std::string_view text, const Schema& schema, int field) {
  return CompareTerms(Comparison::kSame, ColumnTerm(schema, field),
                      RuleParser(text, schema).Whole());
}

}  // namespace carbonlake::rules
