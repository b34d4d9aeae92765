----------------------------- MODULE MCDeferred -----------------------------
(***************************************************************************)
(* Ledgers on which to check Deferred. A configuration in checks/Deferred  *)
(* chooses the peers and the ledgers. Crashes, and lost, repeated and      *)
(* reordered votes, are never bounded.                                     *)
(***************************************************************************)
EXTENDS Deferred

CONSTANT
    \* @type: Set(Seq($tx));
    Ledgers

Init == \E txs \in Ledgers : InitWith(txs)
Spec == Init /\ [][Next]_vars /\ Fairness

-----------------------------------------------------------------------------
(* Peer 1 owns chaincode "a", with key A. Likewise for "b" and "c".        *)

A == 1
B == 2
C == 3
DefinitionOfB == 4

OwnerOfEach == [name \in {"a", "b", "c"} |-> IF name = "a" THEN 1 ELSE IF name = "b" THEN 2 ELSE 3]

NamespaceOfEach ==
    [key \in 1..4 |->
        IF key = A THEN "a" ELSE IF key = B THEN "b" ELSE IF key = C THEN "c" ELSE Lifecycle]

Invoking(key) == EmptyPart(NamespaceOfEach[key])
\* @type: $write => $part;
Writing(write) == [Invoking(write.key) EXCEPT !.writes = {write}]
Reading(key, version)  == [Invoking(key) EXCEPT !.reads = {Read(key, version)}]
Updating(key, version) == [Reading(key, version) EXCEPT !.writes = {Put(key, 1)}]
ScanningNothing(key)   == [Invoking(key) EXCEPT !.ranges = {Range(key, key, {})}]
Stale(key)             == Reading(key, 99)

\* @type: ($part, Int) => $part;
Failing(part, policy) == [part EXCEPT !.unmet = {policy}]
\* @type: $part => $part;
OnlyRead(part) == [part EXCEPT !.invoked = FALSE]
\* @type: $tx => $tx;
SameId(tx) == [tx EXCEPT !.id = 7]

\* @type: (Int, Int, $part) => $tx;
Local(position, block, part) == Transaction(position, block, <<part>>)
\* @type: (Int, Int, $part, $part) => $tx;
Across(position, block, first, second) == Transaction(position, block, <<first, second>>)

-----------------------------------------------------------------------------
(* One story for each way to go wrong.                                     *)

\* Judged again after it is applied, a transfer conflicts with itself.
\* @type: Set(Seq($tx));
Transfer == {<<Across(1, 1, Updating(A, None), Updating(B, None))>>}

\* The owners see different failures, and the policy's comes first.
\* @type: Set(Seq($tx));
TwoFailures == {<<Across(1, 1, Stale(A), Failing(Invoking(B), None))>>}

\* The header names "a", but the stale read is in "b".
\* @type: Set(Seq($tx));
ForeignRead == {<<Across(1, 1, Writing(Put(A, 1)), OnlyRead(Stale(B)))>>}

\* A blind write in the next block must keep the policy that a deferred one sets.
\* @type: Set(Seq($tx));
BlindWrite == {<<Across(1, 1, Writing(Write(A, 1, 5)), Invoking(B)),
                 Local(2, 2, Writing(Put(A, 2)))>>}

\* An invalid change of policy is stored, and still blocks a deferred write.
\* @type: Set(Seq($tx));
BlockedKey == {<<Local(1, 1, [Stale(A) EXCEPT !.writes = {Write(A, 1, 5)}]),
                 Across(2, 1, Writing(Put(A, 2)), Invoking(B))>>}

\* The second is a duplicate if the first is endorsed, which its owner cannot see.
\* @type: Set(Seq($tx));
Twins == {<<SameId(Local(1, 1, first)), SameId(Local(2, 1, Writing(Put(B, 1))))>> :
             first \in {Invoking(A), Failing(Invoking(A), None)}}

\* "b" is defined and then invoked.
\* @type: Set(Seq($tx));
NewDefinition == {<<Local(1, 1, Writing(Put(DefinitionOfB, 5))),
                    Local(2, 2, [Invoking(B) EXCEPT !.definition = {DefinitionOfB}])>>}

\* A configuration revokes the creator of the transactions on both sides of it.
\* @type: Set(Seq($tx));
Revocation == {<<[Local(1, 1, Invoking(B)) EXCEPT !.revokedIn = {2}],
                 [Transaction(2, 2, <<>>) EXCEPT !.isConfig = TRUE],
                 [Local(3, 3, Invoking(B)) EXCEPT !.revokedIn = {2}]>>}

\* A write overtakes an open scan of its key.
\* @type: Set(Seq($tx));
Overtaking == {<<Across(1, 1, ScanningNothing(A), Invoking(B)), Local(2, 2, Writing(Put(A, 1)))>>}

\* An envelope that names no chaincode still uses up its id, at every peer.
\* @type: Set(Seq($tx));
Unparsable == {<<SameId([Transaction(1, 1, <<>>) EXCEPT !.structure = "BAD_RWSET"]),
                 SameId(Local(2, 2, Invoking(B)))>>}

\* Private data is last seen in block 3.
\* @type: Set(Seq($tx));
Expiry == {<<Local(1, 1, Writing([Put(A, 1) EXCEPT !.blocksToLive = 1])),
             Local(2, 2, Invoking(A)), Local(3, 3, Reading(A, 1)), Local(4, 4, Reading(A, 1))>>}

Stories == Transfer \cup TwoFailures \cup ForeignRead \cup BlindWrite \cup BlockedKey \cup Twins
               \cup NewDefinition \cup Revocation \cup Overtaking \cup Unparsable

-----------------------------------------------------------------------------
(* Larger ledgers.                                                         *)

\* @type: Set(Seq($tx));
ThreeWay == {<<Transaction(1, 1, <<Updating(A, None), Updating(B, None), Updating(C, None)>>)>>}

\* Peer 3 waits for peer 2, which waits for peer 1. The second transaction
\* is valid only if the first is not.
\* @type: Set(Seq($tx));
Chain == {<<Across(1, 1, first, Updating(B, None)),
            Across(2, 1, Updating(B, None), Updating(C, None))>> :
             first \in {Updating(A, None), Stale(A)}}

Actions == {Reading(A, None), Reading(A, 1), ScanningNothing(A), Writing(Delete(A)),
            Writing(Write(A, 1, 5)), Writing(SetPolicy(A, 6)), Failing(Writing(Put(A, 2)), 5)}

\* A write that "b" passes or fails, and then a local transaction, in its block or the next.
\* @type: Set(Seq($tx));
Pairs == {<<Across(1, 1, first, other), Local(2, block, second)>> :
             first \in {Writing(Delete(A)), Writing(Write(A, 1, 5))},
             other \in {Writing(Put(B, 1)), Stale(B)}, second \in Actions, block \in 1..2}

Generated == Pairs \cup Expiry

-----------------------------------------------------------------------------
(* Each of these denies a state that the checks above should meet.         *)

\* A local transaction is deferred only because of one in an earlier block,
\* at a peer that has crashed after another has stored that one.
NoDependentIsDeferredOverACrash ==
    ~\E p \in Peers \ up : \E t, u \in DeferredAt(p) :
        /\ Deciders(t) = {p} /\ BlockOf(u) < BlockOf(t) /\ DependsOn(p, t, u)
        /\ \E q \in Peers : u \in stored[q]

\* A write is on disk while an earlier scan of its key has yet to be judged.
NoWriteOvertakes ==
    ~\E p \in up : \E v \in versions[p] : \E t \in DeferredAt(p) \cap open[p] :
        v.position \in stored[p] /\ t < v.position /\ ~HasVote(p, t, p)
=============================================================================
