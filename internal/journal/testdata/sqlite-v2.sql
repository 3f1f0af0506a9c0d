PRAGMA journal_mode = WAL;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE blobs (session TEXT NOT NULL, digest TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (session, digest)) STRICT;
INSERT INTO "blobs" VALUES('rlbvzow6evzt','614640a291c56e8f9d9d3d40023a84078ab019ff6fb92d3d68574f4f3305931e',X'89504E4700FF20612070696374757265');
CREATE TABLE events (
	session TEXT NOT NULL,
	seq     INTEGER NOT NULL,
	time    INTEGER NOT NULL,
	type    TEXT NOT NULL,
	data    TEXT NOT NULL,
	hash    BLOB NOT NULL,
	PRIMARY KEY (session, seq)
) STRICT;
INSERT INTO "events" VALUES('rlbvzow6evzt',1,1798702665317480,'session/start','{"workspace":"/w","dir":"","version":"","preset":""}',X'4936694C78C8B44A86C69F1178755DA50EBA26A278D16118A4844CA66D86D7CC');
INSERT INTO "events" VALUES('rlbvzow6evzt',2,1798702665319552,'tool/result','{"id":"c","tool":"look","status":"ran","content":"[image]","blobs":[{"sha256":"614640a291c56e8f9d9d3d40023a84078ab019ff6fb92d3d68574f4f3305931e","size":16,"media_type":"image/png"}]}',X'CD9DAB59D13A84C7DAFCBC2098330A67421E2615721240D057495520118A954C');
CREATE TABLE ratings (
	session TEXT NOT NULL,
	message INTEGER NOT NULL,
	score   INTEGER NOT NULL,
	note    TEXT NOT NULL,
	version INTEGER NOT NULL,
	updated INTEGER NOT NULL,
	deleted INTEGER NOT NULL,
	PRIMARY KEY (session, message)
) STRICT, WITHOUT ROWID;
CREATE TABLE sessions (
	id        TEXT PRIMARY KEY,
	workspace TEXT NOT NULL,
	tenant    TEXT NOT NULL,
	principal TEXT NOT NULL,
	parent    TEXT NOT NULL,
	title     TEXT NOT NULL,
	created   INTEGER NOT NULL,
	updated   INTEGER NOT NULL,
	last_seq  INTEGER NOT NULL,
	last_hash BLOB NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO "sessions" VALUES('rlbvzow6evzt','/w','','','','',1798702665317480,1798702665319552,2,X'CD9DAB59D13A84C7DAFCBC2098330A67421E2615721240D057495520118A954C');
CREATE INDEX sessions_by_tenant ON sessions (tenant, created, id);
CREATE TRIGGER erase_blobs AFTER DELETE ON sessions BEGIN DELETE FROM blobs WHERE session = old.id; END;
COMMIT;
