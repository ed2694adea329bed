// Lets other entry points make a change that the host then commits.
#pragma once

#include <string>

#include "carbonlake/change.h"
#include "core/table/table_change.h"

struct cl_change {
  explicit cl_change(carbonlake::ChangeRequest request) : change(std::move(request)) {}

  carbonlake::TableChange change;
  std::string actions;  // Of the latest result.
};
