//! A Map Run's plan, which never changes, and its progress.

use dandori_asl::{
    CsvDelimiter, InputType, ManifestType, OutputType, ReaderConfig, Transformation, WriterConfig,
};
use dandori_interpreter::{
    Batcher, ItemReader, MapPlan, MapSource, Moment, ResultWriter, Selector,
};

use crate::stored::{Cursor, Halt, Progress};
use crate::{Counts, MapRunSettings};

layout!(MapPlan {
    0: attempt,
    1: arn,
    2: state,
    3: label,
    4: express,
    5: source,
    6: max_concurrency,
    7: tolerated_failure_count,
    8: tolerated_failure_percentage,
    9: batcher,
    10: writer,
    11: selector,
    12: discard_result
});
variants!(MapSource { 0: Inline(0: items), 1: Reader(0: reader) });
layout!(ItemReader { 0: state, 1: resource, 2: parameters, 3: config, 4: max_items });
layout!(ReaderConfig {
    0: input_type,
    1: manifest_type,
    2: csv_headers,
    3: csv_delimiter,
    4: items_pointer,
    5: load_and_flatten
});
variants!(InputType { 0: Csv {}, 1: Json {}, 2: Jsonl {}, 3: Parquet {}, 4: Manifest {} });
variants!(ManifestType { 0: S3Inventory {}, 1: AthenaData {} });
variants!(CsvDelimiter { 0: Comma {}, 1: Pipe {}, 2: Semicolon {}, 3: Space {}, 4: Tab {} });
layout!(Batcher { 0: max_items, 1: max_bytes, 2: batch_input });
layout!(ResultWriter { 0: parameters, 1: config });
layout!(WriterConfig { 0: transformation, 1: output_type });
variants!(Transformation { 0: None {}, 1: Compact {}, 2: Flatten {} });
variants!(OutputType { 0: Json {}, 1: Jsonl {} });
layout!(Selector { 0: state, 1: moment, 2: effective_input, 3: variables });
layout!(Moment { 0: entered_event, 1: entered_at, 2: retry_count, 3: redrive });

layout!(Progress {
    0: attempt,
    1: started,
    2: stopped,
    3: settings,
    4: items,
    5: children,
    6: cursor,
    7: total,
    8: halt,
    9: redrive_count,
    10: redriven; 11: revision, 12: is_detached
});
layout!(MapRunSettings {
    0: max_concurrency,
    1: tolerated_failure_count,
    2: tolerated_failure_percentage
});
layout!(Counts {
    0: pending,
    1: running,
    2: succeeded,
    3: failed,
    4: timed_out,
    5: aborted,
    6: pending_redrive,
    7: results_written
});
layout!(Cursor { 0: pin, 1: taken, 2: last });
variants!(Halt {
    0: Abandoned {},
    1: TooManyFailures {},
    2: Unreadable(0: failure),
    3: Redriving {},
});
