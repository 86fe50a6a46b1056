CREATE TABLE IF NOT EXISTS trep_format (version INT UNSIGNED PRIMARY KEY) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS trep_commit_seqno (
  task_id INT PRIMARY KEY,
  seqno BIGINT NOT NULL,
  fragno BIGINT UNSIGNED NOT NULL DEFAULT 0,
  last_frag CHAR(1) NOT NULL DEFAULT '1',
  source_id VARCHAR(128),
  epoch_number BIGINT NOT NULL,
  eventid VARCHAR(300),
  applied_latency BIGINT,
  update_timestamp TIMESTAMP NULL,
  shard_id VARCHAR(128),
  extract_timestamp TIMESTAMP NULL,
  trails_data BOOL NOT NULL DEFAULT FALSE,
  applied_ahead MEDIUMTEXT
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS trep_ddl_intent (
  task_id INT PRIMARY KEY,
  seqno BIGINT NOT NULL,
  binlog_position VARCHAR(300) NOT NULL,
  failure TEXT,
  cut_off BOOL NOT NULL DEFAULT FALSE
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS trep_undone (
  generation BIGINT UNSIGNED PRIMARY KEY,
  transactions BIGINT UNSIGNED NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS heartbeat (
  id BIGINT PRIMARY KEY,
  seqno BIGINT,
  eventid VARCHAR(300),
  source_tstamp TIMESTAMP NULL,
  target_tstamp TIMESTAMP NULL,
  lag_millis BIGINT,
  salt BIGINT NOT NULL DEFAULT 0,
  name VARCHAR(128)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS consistency (
  id INT PRIMARY KEY,
  marker_id BIGINT UNSIGNED NOT NULL,
  marker MEDIUMBLOB NOT NULL,
  pending BOOLEAN NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS consistency_result (
  id BIGINT UNSIGNED PRIMARY KEY,
  marker_id BIGINT UNSIGNED NOT NULL,
  result TEXT NOT NULL
) ENGINE = InnoDB;

INSERT IGNORE INTO consistency VALUES (1, 0, '', 0);
INSERT IGNORE INTO trep_format VALUES (1);
INSERT IGNORE INTO heartbeat (id) VALUES (1);
INSERT IGNORE INTO trep_commit_seqno (task_id, seqno, epoch_number) VALUES (0, -1, -1)
