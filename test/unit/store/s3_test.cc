// What needs no server. test_s3.py has the rest.
#include <gmock/gmock.h>

#include "core/base/error.h"
#include "core/store/s3/errors.h"
#include "core/store/s3/signature.h"
#include "core/store/s3/xml.h"

namespace carbonlake::s3 {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

std::string UrlOf(Server server, std::string_view url) {
  std::string path;
  std::string query;
  const Address address = Resolve(RegisterServer("a/b@c", std::move(server), url));
  return MakeRequest({.method = "GET", .address = address}, &path, &query).url;
}

// The "GET Object" example of AWS's documentation of Signature Version 4.
TEST(S3, SignsAsAwsDocuments) {
  Headers headers = {{"host", "examplebucket.s3.amazonaws.com"}, {"range", "bytes=0-9"}};
  Sign({"GET", "/test.txt", "", Sha256Hex(""), "us-east-1", 1369353600},
       {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"}, &headers);
  EXPECT_THAT(
      headers["authorization"],
      EndsWith("/20130524/us-east-1/s3/aws4_request,"
               "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date,"
               "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"));
}

TEST(S3, SpellsUrlsInBothStyles) {
  EXPECT_EQ(UrlOf({.region = "eu-west-1"}, "s3a://b/a b+c/../%41@é/"),
            "https://b.s3.eu-west-1.amazonaws.com/a%20b%2Bc/../%2541%40%C3%A9");
  EXPECT_EQ(UrlOf({.region = "cn-north-1"}, "s3://a.b/x"),
            "https://s3.cn-north-1.amazonaws.com.cn/a.b/x");
  EXPECT_EQ(UrlOf({.endpoint = "http://h:9", .region = "r", .path_style = true}, "s3://b"),
            "http://h:9/b/");
}

TEST(S3, NoTextChangesTheHost) {
  for (const char* url :
       {"s3://", "s3://user:pass@b/x", "s3://b#/x", "s3://b?x", "s3://../x", "gs://b"}) {
    EXPECT_THROW(UrlOf({.region = "r"}, url), Error) << url;
  }
  for (const char* endpoint :
       {"h", "ftp://h", "http://", "http://h/x", "http://u@h", "http://h\r\n"}) {
    EXPECT_THROW(CheckEndpoint(endpoint), Error) << endpoint;
  }
  EXPECT_THROW(KeyBeside("s3://mine@b/t", "s3://theirs@b/x"), Error);
}

TEST(S3, ReadsAListing) {
  const std::string text =
      "<ListBucketResult><EncodingType>url</EncodingType><IsTruncated>true</IsTruncated>"
      "<NextContinuationToken>a&amp;b</NextContinuationToken><Contents><Key>a+b%2B%25</Key>"
      "<Size>5000000000</Size><LastModified>2001-09-09T01:46:40.250Z</LastModified>"
      "<ETag>&quot;e&quot;</ETag></Contents></ListBucketResult>";
  const ListPage page = ParseListPage(text).value();
  EXPECT_EQ(page.next_token, "a&b");
  ASSERT_EQ(page.objects.size(), 1);
  EXPECT_EQ(page.objects[0].key, "a b+%");
  EXPECT_EQ(page.objects[0].size_bytes, 5'000'000'000);
  EXPECT_EQ(page.objects[0].modified_micros, 1'000'000'000'250'000);
  EXPECT_EQ(page.objects[0].version, "\"e\"");
  EXPECT_EQ(ParseTimeMicros("Sun, 09 Sep 2001 01:46:40 GMT"), 1'000'000'000'000'000);
  for (size_t size = 0; size < text.size(); ++size)
    EXPECT_FALSE(ParseListPage(text.substr(0, size)));
  for (const char* half : {"<Size>1</Size>", "<LastModified>2001-09-09T01:46:40Z</LastModified>"}) {
    EXPECT_FALSE(ParseListPage(
        Cat("<ListBucketResult><Contents><Key>a</Key>", half, "</Contents></ListBucketResult>")));
  }
}

TEST(S3, AnErrorUnderStatus200IsOne) {
  EXPECT_FALSE((Outcome{{200, {}, "  \n<Error><Code>InternalError</Code></Error>"}}.succeeded()));
  EXPECT_TRUE((Outcome{{206, {}, "<Error><Code>InternalError</Code></Error>"}}.succeeded()));
}

TEST(S3, ErrorsDoNotQuoteTheStore) {
  const Address address = Resolve(RegisterServer("s", {.region = "r"}, "s3://b/k"));
  const Error error =
      Explain("read", address,
              {{403, {}, "<Error><Code>Odd</Code><Message>token=SECRET</Message></Error>"}});
  EXPECT_EQ(error.message(), "could not read \"s3://b/k\": access is denied");
  EXPECT_THAT(error.detail() + error.hint(), Not(HasSubstr("SECRET")));
}

}  // namespace
}  // namespace carbonlake::s3
