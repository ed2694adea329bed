#include <atomic>
#include <random>

#include "unit/table/write_fixture.h"

namespace carbonlake {
namespace {

constexpr size_t kTinyLimitBytes = 256 << 10;

std::atomic<int64_t> checks_before_cancel;

class Pending : public WriteTest {
 protected:
  Pending() {
    schema_ = {Column("arrival", TypeId::kInt64, false), Column("key", TypeId::kInt16),
               Column("text", TypeId::kString)};
    options_.sort_columns = {1};
    options_.blocklet_rows = 1000;
  }

  static Row RowFor(uint64_t arrival) {
    const uint64_t hash = arrival * 0x9e3779b97f4a7c15 >> 32;
    return {Int128{arrival}, hash % 11 == 0 ? Value() : Int128{hash % 200} - 100,
            hash % 7 == 0 ? Value() : std::string(hash % 50, 'x') + Cat(arrival)};
  }

  static std::vector<Row> RowsFor(std::initializer_list<ArrivalRange> ranges) {
    std::vector<Row> rows;
    for (const ArrivalRange& range : ranges) {
      for (uint64_t i = range.begin; i < range.end; ++i) rows.push_back(RowFor(i));
    }
    return rows;
  }

  void Add(PendingRows* pending, uint64_t count) const {
    for (; count > 0; --count) Append(pending, RowFor(pending->next_arrival()));
  }

  static Source Snapshot(const PendingRows& pending, std::initializer_list<ArrivalRange> ranges) {
    ArrivalSet visible;
    for (const ArrivalRange& range : ranges) visible.Add(range);
    Source source;
    pending.AddTo(&source, visible);
    return source;
  }

  // In order of arrival. Checks the row ids on the way.
  std::vector<Row> Scan(const Source& source) const {
    std::vector<Row> result;
    const auto keep = [&](std::vector<Row> rows, const RowMask* deleted, const auto& row_id) {
      for (uint32_t i = 0; i < rows.size(); ++i) {
        if (deleted != nullptr && deleted->Contains(i)) continue;
        int64_t id = 0;
        if (i % 97 == 0) row_id(Selection{i, 1}, &id);
        EXPECT_TRUE(i % 97 != 0 || id == (kPendingRowBit | std::get<Int128>(rows[i][0])));
        result.push_back(std::move(rows[i]));
      }
    };
    for (const auto& files : source.files) {
      for (size_t i = 0; i < files->size(); ++i) {
        const std::vector<Row> rows = Read(*Open(files->Locate(i).key));
        keep(rows, files->Deleted(i, rows.size()).get(),
             [&](const Selection& row, int64_t* id) { files->RowIds(i, 0, row, id); });
      }
    }
    for (const auto& memory : source.memory) {
      std::vector<Row> rows(memory->num_rows());
      for (int field = 0; field < 3; ++field) ReadColumn(memory->Open(field).get(), rows);
      keep(rows, memory->Deleted().get(),
           [&](const Selection& row, int64_t* id) { memory->RowIds(row, id); });
    }
    std::sort(result.begin(), result.end());
    return result;
  }

  static Row Fetch(PendingRows* pending, uint64_t arrival) {
    std::array<Cell, 3> row{};
    pending->Fetch(arrival, row.data());
    return {Int128{row[0].int64}, row[1].is_null ? Value() : Int128{row[1].int64},
            row[2].is_null ? Value() : std::string(row[2].bytes.data, row[2].bytes.size)};
  }

  // Cancels at the given check from now, and from then on.
  static void CancelAt(int64_t check) {
    checks_before_cancel = check;
    SetCancelCheck([] { return --checks_before_cancel < 0; });
  }
};

TEST_F(Pending, NoRowsMakeNoFile) {
  PendingRows pending(schema_, options_);
  EXPECT_TRUE(pending.Finish().empty());
  Add(&pending, 5);
  pending.DiscardFrom(0);
  EXPECT_TRUE(pending.Finish().empty());
  EXPECT_EQ(CountFiles("table") + CountFiles("temp"), 0);
}

TEST_F(Pending, ASmallInsertTakesLittleMemory) {
  const size_t before_bytes = ReservedMemory();
  PendingRows pending(schema_, options_);
  Add(&pending, 10);
  pending.EndLoad();
  EXPECT_LE(ReservedMemory() - before_bytes, 4096);
  EXPECT_EQ(CountFiles("table"), 0);
}

TEST_F(Pending, SortsALoadThatNeedsSeveralMergePasses) {
  SetMemoryLimit(kTinyLimitBytes);
  for (const int threads : {1, 2}) {
    SetMaxThreads(threads);
    PendingRows pending(schema_, options_);
    size_t peak_bytes = 0;
    for (int i = 0; i < 300; ++i) {
      Add(&pending, 100);
      peak_bytes = std::max(peak_bytes, ReservedMemory());
    }
    EXPECT_LE(peak_bytes, kTinyLimitBytes);
    EXPECT_TRUE(Same(Read(pending.Finish()), Sorted(RowsFor({{0, 30'000}}))));
  }
  EXPECT_EQ(CountFiles("table") + CountFiles("temp"), 0);
  EXPECT_EQ(ReservedMemory(), 0);
}

TEST_F(Pending, ScopeNoneKeepsTheOrderOfArrival) {
  SetMemoryLimit(kTinyLimitBytes);
  options_.sort_scope = SortScope::kNone;
  const Files files = Write(RowsFor({{0, 5000}}));
  EXPECT_TRUE(Same(Read(files), RowsFor({{0, 5000}})));
  EXPECT_TRUE(files[0]->tags.empty());
}

TEST_F(Pending, ScopeLocalSortsEachBlocklet) {
  SetMemoryLimit(kTinyLimitBytes);
  options_.sort_scope = SortScope::kLocal;
  const Files files = Write(RowsFor({{0, 5000}}));
  ASSERT_EQ(files.size(), 1);
  EXPECT_EQ(files[0]->tags[1].second, "blocklet");
  const auto file = Open(files[0]->object.key);
  std::vector<Row> expected;
  for (int group = 0; group < file->num_row_groups(); ++group) {
    const uint64_t first = expected.size();
    for (Row& row : Sorted(RowsFor({{first, first + file->num_rows(group)}}))) {
      expected.push_back(std::move(row));
    }
  }
  EXPECT_EQ(expected.size(), 5000);
  EXPECT_TRUE(Same(Read(*file), expected));
}

TEST_F(Pending, TablesShareOneBudget) {
  SetMemoryLimit(4 * kTinyLimitBytes);
  std::list<PendingRows> tables;
  for (int i = 0; i < 20; ++i) {
    Add(&tables.emplace_back(schema_, options_), 1500);
    EXPECT_LE(ReservedMemory(), MemoryLimit());
  }
  for (PendingRows& table : tables) {
    Add(&table, 1);
    EXPECT_TRUE(Fetch(&table, 700) == RowFor(700));
    EXPECT_TRUE(Same(Read(table.Finish()), Sorted(RowsFor({{0, 1501}}))));
  }
}

TEST_F(Pending, RollingBackIntoALoadRewritesIt) {
  PendingRows pending(schema_, options_);
  Add(&pending, 1200);
  pending.EndLoad();
  Add(&pending, 2000);
  pending.EndLoad();
  EXPECT_EQ(CountFiles("table"), 2);
  pending.DiscardFrom(1500);
  EXPECT_EQ(CountFiles("table"), 1);
  Add(&pending, 10);

  const Files files = pending.Finish();
  ASSERT_EQ(files.size(), 2);
  EXPECT_TRUE(Same(Read({files[0]}), Sorted(RowsFor({{0, 1200}}))));
  EXPECT_TRUE(Same(Read({files[1]}), Sorted(RowsFor({{1200, 1500}, {3200, 3210}}))));
}

TEST_F(Pending, OnlyKeptFilesStay) {
  for (const bool keep : {false, true}) {
    {
      PendingRows pending(schema_, options_);
      Add(&pending, 10);
      pending.Finish();
      if (keep) pending.KeepFiles();
    }
    EXPECT_EQ(CountFiles("table"), keep ? 1 : 0);
  }
}

TEST_F(Pending, ASourceOutlivesEverything) {
  SetMemoryLimit(kTinyLimitBytes);
  options_.file_size_bytes = 1;
  Source source;
  {
    PendingRows pending(schema_, options_);
    Add(&pending, 2500);
    pending.EndLoad();
    Add(&pending, 2000);
    source = Snapshot(pending, {{10, 1000}, {2400, 3000}, {3100, 4490}});
    Add(&pending, 2000);
    pending.DiscardFrom(0);
  }
  EXPECT_EQ(source.files.at(0)->size(), 3);
  EXPECT_TRUE(Same(Scan(source), RowsFor({{10, 1000}, {2400, 3000}, {3100, 4490}})));
  source = {};
  EXPECT_EQ(CountFiles("table") + CountFiles("temp"), 0);
}

TEST_F(Pending, AgreesWithAModelUnderRandomUse) {
  SetMemoryLimit(kTinyLimitBytes);
  std::mt19937_64 random(1);
  PendingRows pending(schema_, options_);
  std::vector<Row> model;
  for (int step = 0; step < 60; ++step) {
    const uint64_t first = pending.next_arrival();
    Add(&pending, 1 + random() % (step % 3 == 0 ? 1500 : 20));
    for (Row& row : RowsFor({{first, pending.next_arrival()}})) model.push_back(std::move(row));
    if (random() % 4 == 0) pending.EndLoad();
    if (random() % 3 == 0) {
      const size_t kept = model.size() - 1 - random() % std::min<size_t>(model.size(), 1200);
      pending.DiscardFrom(static_cast<uint64_t>(std::get<Int128>(model[kept][0])));
      model.resize(kept);
    }
    for (size_t i = random() % 50; i < model.size(); i += 50) {
      ASSERT_TRUE(Fetch(&pending, static_cast<uint64_t>(std::get<Int128>(model[i][0]))) ==
                  model[i]);
    }
    if (step % 6 == 0) {
      ASSERT_TRUE(Same(Scan(Snapshot(pending, {{0, pending.next_arrival()}})), model));
    }
  }
  std::vector<Row> written = Read(pending.Finish());
  std::sort(written.begin(), written.end());
  EXPECT_TRUE(Same(written, model));
}

TEST_F(Pending, ABadRowIsRefusedAlone) {
  PendingRows pending(schema_, options_);
  for (int i = 0; i < 2; ++i) {
    EXPECT_TRUE(FailsWith(ErrorCode::kInvalidArgument, "\"arrival\"", [&] {
      Append(&pending, {Value(), Value(), Value()});
    }));
    EXPECT_TRUE(FailsWith(ErrorCode::kNumericOutOfRange, "\"key\"", [&] {
      Append(&pending, {Int128{0}, Int128{40'000}, Value()});
    }));
    Add(&pending, 3);
  }
  EXPECT_TRUE(Same(Read(pending.Finish()), Sorted(RowsFor({{0, 6}}))));
  EXPECT_TRUE(FailsWith(ErrorCode::kNotFound, "pending row 6", [&] { Fetch(&pending, 6); }));
}

TEST_F(Pending, ACancelAtAnyPointLosesNoRow) {
  SetMemoryLimit(kTinyLimitBytes);
  options_.file_size_bytes = 1;
  PendingRows pending(schema_, options_);
  for (int check = 0; check < 12; ++check) {
    CancelAt(check);
    EXPECT_TRUE(FailsWith(ErrorCode::kCancelled, "canceling", [&] { Add(&pending, 100'000); }));
  }
  int cancels = 0;
  for (int64_t check = 0;; check += 1 + check / 4, ++cancels) {
    CancelAt(check);
    if (!FailsWith(ErrorCode::kCancelled, "canceling", [&] { pending.EndLoad(); })) break;
    EXPECT_EQ(CountFiles("table"), 0);
  }
  SetCancelCheck(nullptr);
  EXPECT_GT(cancels, 10);
  const std::vector<Row> rows = RowsFor({{0, pending.next_arrival()}});
  EXPECT_TRUE(Same(Scan(Snapshot(pending, {{0, pending.next_arrival()}})), rows));
  EXPECT_TRUE(Same(Read(pending.Finish()), Sorted(rows)));
}

TEST_F(Pending, AFailedSpillOrFileLosesNoRow) {
  SetMemoryLimit(kTinyLimitBytes);
  PendingRows pending(schema_, options_);
  folder_.Write("temp", "a file where the folder should be");
  EXPECT_TRUE(FailsWith(ErrorCode::kIo, "temporary file", [&] { Add(&pending, 5000); }));
  LocalStore()->Delete(folder_.Key("temp"));
  Add(&pending, 2000);

  folder_.Write("table", "likewise");
  EXPECT_TRUE(FailsWith(ErrorCode::kNotFound, "table", [&] { pending.EndLoad(); }));
  LocalStore()->Delete(folder_.Key("table"));
  EXPECT_TRUE(Same(Read(pending.Finish()), Sorted(RowsFor({{0, pending.next_arrival()}}))));
}

}  // namespace
}  // namespace carbonlake
