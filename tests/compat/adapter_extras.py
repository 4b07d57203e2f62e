"""Cases that dbt-tests-adapter ships only as base classes, for an adapter to adopt."""

from dbt.tests.adapter.incremental import test_incremental_merge_exclude_columns as merge
from dbt.tests.adapter.incremental import test_incremental_microbatch as microbatch
from dbt.tests.adapter.simple_snapshot import test_various_configs as snapshots


class TestMergeExcludeColumns(merge.BaseMergeExcludeColumns):
    pass


class TestMicrobatch(microbatch.BaseMicrobatch):
    pass


class TestSnapshotColumnNames(snapshots.BaseSnapshotColumnNames):
    pass


class TestSnapshotValidToCurrent(snapshots.BaseSnapshotDbtValidToCurrent):
    pass


class TestSnapshotMultiUniqueKey(snapshots.BaseSnapshotMultiUniqueKey):
    pass
