--------------------------- MODULE ClusterRecording ---------------------------
(* An example of what `fabreplay trace check` makes of a cluster's traces. *)
(* One transaction writes a key of each peer. Peer 0 defers it and crashes. *)
EXTENDS RecordingWords

RecordedPeers == 0..1
RecordedFallback == 1
RecordedOwners == {<<"c1", 0>>, <<"c2", 1>>}
RecordedNamespaces == <<"c1", "c2">>
RecordedWindow == 1
RecordedLedger == <<
  Named(T(1, 1, 1, FALSE, "VALID", "VALID", "VALID", <<
    P(TRUE, {}, {}, {}, {}, {}, {}, {W(1, 1, Keep, 0)}),
    P(TRUE, {}, {}, {}, {}, {}, {}, {W(2, 2, Keep, 0)})>>), <<"c1", "c2">>)>>
Events == <<
  [action |-> "TakeBlock", peer |-> 0, block |-> 1],
  [action |-> "Vote", peer |-> 0, tx |-> 1, code |-> "VALID"],
  [action |-> "Commit", peer |-> 0, block |-> 1, txs |-> {}],
  [action |-> "Crash", peer |-> 0],
  [action |-> "TakeBlock", peer |-> 1, block |-> 1],
  [action |-> "Vote", peer |-> 1, tx |-> 1, code |-> "VALID"],
  [action |-> "Receive", peer |-> 1, tx |-> 1, voter |-> 0],
  [action |-> "Decide", peer |-> 1, tx |-> 1, code |-> "VALID", updates |-> {<<2, E(1, 2, 0, 0)>>}],
  [action |-> "Restart", peer |-> 0, block |-> 1],
  [action |-> "Vote", peer |-> 0, tx |-> 1, code |-> "VALID"],
  [action |-> "Receive", peer |-> 0, tx |-> 1, voter |-> 1],
  [action |-> "Decide", peer |-> 0, tx |-> 1, code |-> "VALID", updates |-> {<<1, E(1, 1, 0, 0)>>}],
  [action |-> "Commit", peer |-> 0, block |-> 1, txs |-> {1}],
  [action |-> "End", peer |-> 0, block |-> 1],
  [action |-> "Compare"]>>
=============================================================================
