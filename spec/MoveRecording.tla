---------------------------- MODULE MoveRecording ----------------------------
(* An example of what `fabreplay trace check` makes of a move's trace. One *)
(* key goes from peer 1 to the new peer 2, as of block 1.                  *)
EXTENDS RecordingWords

RecordedPeers == {1, 2}
RecordedFounders == {1}
RecordedRoute == <<1, 2>>
RecordedKeys == 1..1
Slices == <<[first |-> 1, ledger |-> <<Writer(1, 1, {W(1, 7, Keep, 0)})>>]>>
Events == <<
  [action |-> "Commit", peer |-> 1, block |-> 1],
  [action |-> "Resolve", peer |-> 1, tx |-> 1],
  [action |-> "Begin", block |-> 1],
  [action |-> "Fetch", key |-> 1, versions |-> {V(1, 1, 1, E(1, 7, 0, 0))}],
  [action |-> "Staged", key |-> 1],
  [action |-> "Install"],
  [action |-> "Holds", block |-> 1, versions |-> {V(1, 1, 1, E(1, 7, 0, 0))}],
  [action |-> "Fence", peer |-> 1, block |-> 1],
  [action |-> "Fence", peer |-> 2, block |-> 1],
  [action |-> "FixHandOver", block |-> 1],
  [action |-> "Adopt", peer |-> 1, block |-> 1],
  [action |-> "Adopt", peer |-> 2, block |-> 1],
  [action |-> "Switch", block |-> 1],
  [action |-> "Compare"],
  [action |-> "Finish"],
  [action |-> "End"]>>
=============================================================================
