BEGIN TRANSACTION;
CREATE TABLE bridle_memory_audit (
	owner TEXT NOT NULL, seq BIGINT NOT NULL, time BIGINT NOT NULL, action TEXT NOT NULL, id TEXT NOT NULL,
	actor TEXT NOT NULL, session TEXT NOT NULL, evidence TEXT NOT NULL,
	PRIMARY KEY (owner, seq)) WITHOUT ROWID;
INSERT INTO "bridle_memory_audit" VALUES('44f1ae87312cfc9f9962b74b8931637e',1,1798195447568855,'proposed','m2khl47e','person','','');
INSERT INTO "bridle_memory_audit" VALUES('44f1ae87312cfc9f9962b74b8931637e',2,1798195447574241,'activated','m2khl47e','person','','evidence of invoices are in euros');
INSERT INTO "bridle_memory_audit" VALUES('44f1ae87312cfc9f9962b74b8931637e',3,1798195447578371,'recalled','m2khl47e','','yy6k25o2rgrz','');
INSERT INTO "bridle_memory_audit" VALUES('44f1ae87312cfc9f9962b74b8931637e',4,1798195447587521,'superseded','m2khl47e','person','','');
INSERT INTO "bridle_memory_audit" VALUES('44f1ae87312cfc9f9962b74b8931637e',5,1798195447587586,'proposed','cmtvc5m4','person','','');
INSERT INTO "bridle_memory_audit" VALUES('44f1ae87312cfc9f9962b74b8931637e',6,1798195447587744,'activated','cmtvc5m4','person','','the ledger');
INSERT INTO "bridle_memory_audit" VALUES('44f1ae87312cfc9f9962b74b8931637e',7,1798195447591110,'proposed','ft73bkrt','model','yy6k25o2rgrz','');
CREATE TABLE bridle_memory_owners (
	owner TEXT PRIMARY KEY, tenant TEXT NOT NULL, principal TEXT NOT NULL, scope TEXT NOT NULL,
	records BIGINT NOT NULL, length BIGINT NOT NULL, tokenizer INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO "bridle_memory_owners" VALUES('44f1ae87312cfc9f9962b74b8931637e','acme','dev','billing',1,4,1);
CREATE TABLE bridle_memory_postings (
	owner TEXT NOT NULL, term TEXT NOT NULL, id TEXT NOT NULL, frequency INTEGER NOT NULL, length INTEGER NOT NULL,
	PRIMARY KEY (owner, term, id)) WITHOUT ROWID;
INSERT INTO "bridle_memory_postings" VALUES('44f1ae87312cfc9f9962b74b8931637e','are','cmtvc5m4',1,4);
INSERT INTO "bridle_memory_postings" VALUES('44f1ae87312cfc9f9962b74b8931637e','franc','cmtvc5m4',1,4);
INSERT INTO "bridle_memory_postings" VALUES('44f1ae87312cfc9f9962b74b8931637e','in','cmtvc5m4',1,4);
INSERT INTO "bridle_memory_postings" VALUES('44f1ae87312cfc9f9962b74b8931637e','invoic','cmtvc5m4',1,4);
CREATE TABLE bridle_memory_records (
	owner TEXT NOT NULL, id TEXT NOT NULL, seq BIGINT NOT NULL, state TEXT NOT NULL, text TEXT NOT NULL,
	actor TEXT NOT NULL, session TEXT NOT NULL, supersedes TEXT NOT NULL, created BIGINT NOT NULL,
	PRIMARY KEY (owner, id)) WITHOUT ROWID;
INSERT INTO "bridle_memory_records" VALUES('44f1ae87312cfc9f9962b74b8931637e','cmtvc5m4',5,'active','invoices are in francs','person','','m2khl47e',1798195447587585);
INSERT INTO "bridle_memory_records" VALUES('44f1ae87312cfc9f9962b74b8931637e','ft73bkrt',7,'candidate','lunch is at noon','model','yy6k25o2rgrz','',1798195447591109);
INSERT INTO "bridle_memory_records" VALUES('44f1ae87312cfc9f9962b74b8931637e','m2khl47e',1,'superseded','invoices are in euros','person','','',1798195447568853);
COMMIT;
PRAGMA user_version = 1;
