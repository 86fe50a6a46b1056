CREATE TABLE `consistency` (
  `id` int(11) NOT NULL,
  `marker_id` bigint(20) unsigned NOT NULL,
  `marker` mediumblob NOT NULL,
  `pending` tinyint(1) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `consistency` VALUES
(1,0,'',0);
CREATE TABLE `consistency_result` (
  `id` bigint(20) unsigned NOT NULL,
  `marker_id` bigint(20) unsigned NOT NULL,
  `result` text NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
CREATE TABLE `heartbeat` (
  `id` bigint(20) NOT NULL,
  `seqno` bigint(20) DEFAULT NULL,
  `eventid` varchar(300) DEFAULT NULL,
  `source_tstamp` timestamp NULL DEFAULT NULL,
  `target_tstamp` timestamp NULL DEFAULT NULL,
  `lag_millis` bigint(20) DEFAULT NULL,
  `salt` bigint(20) NOT NULL DEFAULT 0,
  `name` varchar(128) DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `heartbeat` VALUES
(1,NULL,NULL,NULL,NULL,NULL,0,NULL);
CREATE TABLE `trep_commit_seqno` (
  `task_id` int(11) NOT NULL,
  `seqno` bigint(20) NOT NULL,
  `fragno` bigint(20) unsigned NOT NULL DEFAULT 0,
  `last_frag` char(1) NOT NULL DEFAULT '1',
  `source_id` varchar(128) DEFAULT NULL,
  `epoch_number` bigint(20) NOT NULL,
  `eventid` varchar(300) DEFAULT NULL,
  `applied_latency` bigint(20) DEFAULT NULL,
  `update_timestamp` timestamp NULL DEFAULT NULL,
  `shard_id` varchar(128) DEFAULT NULL,
  `extract_timestamp` timestamp NULL DEFAULT NULL,
  `trails_data` tinyint(1) NOT NULL DEFAULT 0,
  `applied_ahead` mediumtext DEFAULT NULL,
  PRIMARY KEY (`task_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `trep_commit_seqno` VALUES
(0,1,0,'1','db1',0,'mysql-bin.000001:0000000000000721;-1',1,'2026-12-30 05:27:02',NULL,'2026-12-30 05:27:01',1,'');
CREATE TABLE `trep_ddl_intent` (
  `task_id` int(11) NOT NULL,
  `seqno` bigint(20) NOT NULL,
  `binlog_position` varchar(300) NOT NULL,
  `failure` text DEFAULT NULL,
  `cut_off` tinyint(1) NOT NULL DEFAULT 0,
  PRIMARY KEY (`task_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
CREATE TABLE `trep_format` (
  `version` int(10) unsigned NOT NULL,
  PRIMARY KEY (`version`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `trep_format` VALUES
(1);
CREATE TABLE `trep_origin` (
  `id` int(11) NOT NULL,
  `node` varchar(255) NOT NULL,
  `server_id` int(10) unsigned NOT NULL,
  `server_uuid` varchar(36) NOT NULL,
  `generation` bigint(20) unsigned NOT NULL,
  `table_ids` text NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `trep_origin` VALUES
(1,'db1',1,'',1,'22,19,18');
CREATE TABLE `trep_undone` (
  `generation` bigint(20) unsigned NOT NULL,
  `transactions` bigint(20) unsigned NOT NULL,
  PRIMARY KEY (`generation`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
