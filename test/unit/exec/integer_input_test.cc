#include "core/exec/integer_input.h"

#include <gtest/gtest.h>

#include "core/base/error.h"
#include "core/exec/function.h"

namespace carbonlake::exec {
namespace {

std::string ParseSmallint(std::string_view text, bool extended) {
  const ExprPtr cast = MakeParseInteger(MakeColumn(0, Type::Of(TypeId::kString)),
                                        Type::Of(TypeId::kInt16), extended);
  Vector input;
  *input.MakeFlat<std::string_view>(1) = text;
  KernelCall call = {.args = {&input}};
  try {
    cast->kernel(call);
    return Cat(*call.out.data<int64_t>());
  } catch (const Error& error) {
    return error.code() == ErrorCode::kInvalidText ? "syntax" : "range";
  }
}

TEST(IntegerInputTest, FollowsEachVersionOfPostgreSql) {
  const std::vector<std::array<std::string_view, 3>> cases = {
      {" +12\n", "12", "12"},       {"-32768", "-32768", "-32768"}, {"32768", "range", "range"},
      {"", "syntax", "syntax"},     {"-", "syntax", "syntax"},      {"1 2", "syntax", "syntax"},
      {"1_000", "syntax", "1000"},  {"_1", "syntax", "syntax"},     {"1_", "syntax", "syntax"},
      {"1__0", "syntax", "syntax"}, {"-0x_7F", "syntax", "-127"},   {"0x", "syntax", "syntax"},
      {"0o17", "syntax", "15"},     {"0B102", "syntax", "syntax"},  {"0x8000", "syntax", "range"}};
  for (const auto& [text, before_16, from_16] : cases) {
    EXPECT_EQ(ParseSmallint(text, false), before_16) << text;
    EXPECT_EQ(ParseSmallint(text, true), from_16) << text;
  }
}

}  // namespace
}  // namespace carbonlake::exec
