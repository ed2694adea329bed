// One schema for Parquet files whose columns differ.
#pragma once

#include <string>

#include "core/base/types.h"
#include "core/parquet/file_reader.h"

namespace carbonlake {

class SchemaUnion {
 public:
  // A file's columns in the form that Add() takes.
  static Schema ColumnsOf(const parquet::FileReader& reader);

  // Adds the columns of file `key`, within structs too. Names match exactly, or else ignoring case
  // where that is unambiguous. Where types differ, takes one that holds both exactly, or throws
  // kTypeMismatch naming the column and the file.
  void Add(const Schema& columns, const std::string& key);

  // Every column is nullable. One to which no file gave a type is a string.
  Schema Finish() &&;

 private:
  Schema schema_;
};

}  // namespace carbonlake
