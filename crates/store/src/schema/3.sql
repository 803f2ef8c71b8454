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
