------------------------------ MODULE Recording ------------------------------
(* An example of what `fabreplay trace check` makes of a trace. Block 1    *)
(* updates a key, and block 2 reads the version that it replaced.          *)
EXTENDS RecordingWords

RecordedPositions == 1..2
RecordedBlocks == 1..2
RecordedKeys == 1..1
RecordedIds == 1..2
RecordedStartIds == {}
RecordedWindow == 2
RecordedState == <<E(3, 1, 0, 0)>>
RecordedLedger == <<
  T(1, 1, 1, FALSE, "VALID", "VALID", "VALID", <<P(TRUE, {}, {}, {}, {}, {}, {}, {W(1, 2, -1, 0)})>>),
  T(2, 2, 2, FALSE, "VALID", "VALID", "VALID", <<P(TRUE, {}, {}, {}, {Read(1, 3)}, {}, {}, {})>>)>>
Events == <<
  [action |-> "Prepare", block |-> 2, config |-> 0],
  [action |-> "Prepare", block |-> 1, config |-> 0],
  [action |-> "Admit", block |-> 1],
  [action |-> "Admit", block |-> 2],
  [action |-> "Dispatch", batch |-> {1, 2}],
  [action |-> "Decide", tx |-> 1, result |-> R("VALID", {<<1, E(1, 2, 0, 0)>>}, {}, TRUE)],
  [action |-> "ReadDirty", tx |-> 2, looks |-> {<<"latest", 1, 1>>}],
  [action |-> "Decide", tx |-> 2, result |-> R("MVCC_READ_CONFLICT", {}, {}, TRUE)],
  [action |-> "Finish", batch |-> {1, 2}],
  [action |-> "Expose", block |-> 1, keys |-> {1}],
  [action |-> "Commit", block |-> 1],
  [action |-> "Evict", block |-> 1],
  [action |-> "Compare"]>>
=============================================================================
