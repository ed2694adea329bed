#include "carbonlake/columns.h"

#include "capi/table.h"
#include "core/delta/column_change.h"

using namespace carbonlake;

cl_status cl_snapshot_redefine(const cl_snapshot* base, const cl_schema* schema, const int* origins,
                               cl_snapshot** out) {
  return capi::Guard([&] {
    const DeltaSnapshot& before = *capi::AsDelta(base);
    delta::TableState state = before.state();
    state.definition = delta::ChangeColumns(*state.definition, capi::ImportSchema(*schema),
                                            {origins, static_cast<size_t>(schema->num_fields)},
                                            before.location().key);
    *out =
        new cl_snapshot(std::make_shared<const DeltaSnapshot>(before.location(), std::move(state)));
  });
}

bool cl_snapshot_same_columns(const cl_snapshot* a, const cl_snapshot* b) {
  const std::shared_ptr<const Schema> first = a->snapshot->schema();
  const std::shared_ptr<const Schema> second = b->snapshot->schema();
  return first == second || *first == *second;
}

bool cl_snapshot_maps_columns(const cl_snapshot* snapshot) {
  return snapshot->delta &&
         snapshot->delta->state().definition->mapping != delta::ColumnMapping::kNone;
}
