CREATE TABLE bridle_versions (part TEXT PRIMARY KEY, version INTEGER NOT NULL);
CREATE TABLE bridle_takeovers (
	session TEXT NOT NULL,
	turn    TEXT NOT NULL,
	epoch   BIGINT NOT NULL,
	holder  TEXT NOT NULL,
	expired TIMESTAMPTZ NOT NULL,
	PRIMARY KEY (session, turn, epoch)
);
INSERT INTO bridle_versions VALUES ('fleet', 1);
INSERT INTO bridle_takeovers VALUES ('s', 't', 7, 'machine/1/A', '2026-01-01 00:00:00+00');
