-- Format 1 of run.sqlite. docs/formats.md describes it.

CREATE TABLE meta (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL             -- JSON
);

CREATE TABLE claims (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL,               -- JSON, so that 7 and "7" come back as they were given
    text TEXT NOT NULL,
    label TEXT,
    verdict TEXT,
    status TEXT                     -- NULL until asked; then eligible, no_verdict or wrong_verdict
);

CREATE TABLE queries (
    text TEXT PRIMARY KEY,
    iteration INTEGER NOT NULL,     -- 0 for the original claims
    verdict TEXT NOT NULL,
    answer TEXT NOT NULL            -- JSON: the whole answer, like a line of `parevo verify`
);

CREATE TABLE candidates (
    iteration INTEGER NOT NULL,
    claim INTEGER NOT NULL REFERENCES claims,
    sample INTEGER NOT NULL,
    parent TEXT NOT NULL,           -- the sentence that it was sampled from
    text TEXT NOT NULL,
    wording TEXT NOT NULL,          -- the text without case, spacing and punctuation
    outcome TEXT NOT NULL,
    reason TEXT,
    confirmations INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (iteration, claim, sample)
);
CREATE INDEX candidates_by_wording ON candidates (claim, wording);
CREATE INDEX attacks_by_claim ON candidates (claim, iteration) WHERE outcome = 'attack';

CREATE TABLE iterations (           -- those that are complete
    number INTEGER PRIMARY KEY,
    seconds REAL NOT NULL
);

CREATE TABLE tunings (
    after INTEGER PRIMARY KEY,      -- trained on the attacks up to this iteration
    details TEXT NOT NULL           -- JSON
);

CREATE TABLE starts (               -- one row for each time that the run was started or resumed
    number INTEGER PRIMARY KEY,
    details TEXT NOT NULL           -- JSON: the environment, and each stage's counts and times
);

PRAGMA user_version = 1;
