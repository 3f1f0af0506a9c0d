CREATE TABLE state (generation INTEGER NOT NULL, purged TEXT NOT NULL) STRICT;
CREATE TABLE files (
	id        INTEGER PRIMARY KEY AUTOINCREMENT,
	path      BLOB NOT NULL,
	stamp     INTEGER NOT NULL,
	digest    BLOB NOT NULL,
	length    INTEGER NOT NULL,
	generated INTEGER NOT NULL
) STRICT;
CREATE TABLE vectors (file INTEGER NOT NULL, model TEXT NOT NULL, data BLOB NOT NULL, UNIQUE (file, model)) STRICT;
CREATE VIRTUAL TABLE tokens USING fts5(text, content='', contentless_delete=1, detail=none, tokenize="ascii tokenchars '_'");
CREATE VIRTUAL TABLE postings USING fts5vocab(tokens, instance);
INSERT INTO state VALUES (1, '');
INSERT INTO files VALUES (7, CAST('billing/invoice.go' AS BLOB), 0, X'b3a8755fc04e16b63607cd691d3dca526e1fd527c962f2f1573b178d397f4c0b', 8, 0);
INSERT INTO tokens (rowid, text) VALUES (7, ' bill_aab invoic_cag sum_aca are_aca in_aca franc_aca func_caa addinvoic_cam add_cae ');
PRAGMA user_version = 1001;
