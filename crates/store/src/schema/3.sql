-- Where an unsuccessful execution ended, and with which error. Both are empty for any other, and
-- for one that an earlier schema stored, until the engine has looked at its history.
ALTER TABLE executions ADD COLUMN ended_in TEXT NOT NULL DEFAULT '';
ALTER TABLE executions ADD COLUMN error TEXT NOT NULL DEFAULT '';
CREATE INDEX executions_by_failure ON executions (machine, ended_in, error, status, listed)
    WHERE status >= 2 AND run = 0 AND express < 2;
CREATE INDEX executions_unexplained ON executions (number) WHERE status >= 2 AND ended_in = '';

-- Notifications, from the commit that causes them until their receiver has taken them.
CREATE TABLE notices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    receiver TEXT NOT NULL,
    created INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX notices_by_receiver ON notices (receiver, id);

-- Who asked for each change, and who was refused. Each kind is kept for a time of its own.
CREATE TABLE audit (
    kind INTEGER NOT NULL,
    at INTEGER NOT NULL,
    serial INTEGER NOT NULL,
    execution INTEGER NOT NULL,
    who TEXT NOT NULL,
    address TEXT NOT NULL,
    action TEXT NOT NULL,
    target TEXT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (kind, at, serial)
) WITHOUT ROWID;
CREATE INDEX audit_by_execution ON audit (execution) WHERE execution <> 0;

-- An attempt that waits for its task token to be answered names its machine here. Of those that an
-- earlier schema stored, any is taken to wait so unless a node or a child is working on it.
ALTER TABLE attempts ADD COLUMN callback_of TEXT NOT NULL DEFAULT '';
UPDATE attempts SET callback_of = coalesce((SELECT machine FROM executions WHERE number = execution), '')
    WHERE stage IN (0, 2) AND holder = 0 AND queue = ''
    AND NOT EXISTS (SELECT number FROM executions WHERE parent <> 0 AND parent = execution AND status = 0);
CREATE INDEX attempts_by_callback ON attempts (callback_of, execution, attempt) WHERE callback_of <> '';

-- A payload's text in Snappy's raw format. Earlier schemas kept it in `body`, which is now left empty.
ALTER TABLE payloads ADD COLUMN compressed BLOB NOT NULL DEFAULT X'';
