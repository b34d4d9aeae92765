--------------------------- MODULE MCSnapshotCopy ---------------------------
(***************************************************************************)
(* Ledgers and routes on which to check SnapshotCopy. A configuration in   *)
(* checks/SnapshotCopy chooses among them. Faults are never bounded.       *)
(***************************************************************************)
EXTENDS SnapshotCopy

CONSTANT
    \* @type: Set(Seq($tx));
    Ledgers

Init == \E txs \in Ledgers : InitWith(txs)
Spec == Init /\ [][Next]_vars /\ Fairness

\* Apalache cannot type an empty set in a configuration.
\* @type: Set(Str);
NoRepair == {}

\* @type: Seq(Int);
There == <<1, 2>>
\* @type: Seq(Int);
ThereAndBack == <<1, 2, 1>>
\* @type: Seq(Int);
Onwards == <<1, 2, 3>>

\* @type: (Int, Int, Set($write)) => $tx;
Writing(position, block, writes) ==
    Transaction(position, block, <<[EmptyPart("a") EXCEPT !.writes = writes]>>)

\* @type: $tx => $tx;
Invalid(tx) == [tx EXCEPT !.envelope = "BAD_PAYLOAD"]

\* Key 1 is created with a policy, which its next value must keep.
\* @type: Set(Seq($tx));
Short == {<<Writing(1, 1, {Write(1, 1, 5)}), Writing(2, 2, {Put(1, 2), Put(2, 1)})>>}

\* After Table 6 of the paper: a key is overwritten and another is deleted later
\* on. One write is invalid, and block 3 can be settled before block 2.
\* @type: Set(Seq($tx));
Changing == {<<Writing(1, 1, {Write(1, 1, 5), Put(2, 1)}),
               Invalid(Writing(2, 2, {Put(1, 9)})), Writing(3, 2, {Put(1, 2)}),
               Writing(4, 3, {Delete(2)})>>}

\* Key 1 is written, perhaps as private data that expires after block 3. It is then
\* changed, deleted or left alone, and is given a policy in block 4.
\* @type: Set(Seq($tx));
Generated == {<<Writing(1, 1, {first}), Writing(2, 2, {second}), Writing(3, 3, {Put(2, 1)}),
                Writing(4, 4, {SetPolicy(1, 7)})>> :
                 first \in {Write(1, 1, 5), [Put(1, 1) EXCEPT !.blocksToLive = 1]},
                 second \in {Put(1, 2), SetPolicy(1, 6), Delete(1), Put(2, 2)}}

-----------------------------------------------------------------------------
(* Each of these denies a state that the checks above should meet.         *)

\* Half of a copy is saved, and the giver has since settled a later write to the
\* other half, with a transaction before that one still deferred.
NoCopyIsOvertaken ==
    ~\E v \in versions[giver] : \E t \in Positions \ settled[giver] :
        /\ staging.saved # None /\ v.key > staging.cursor
        /\ v.block > move.asOf /\ t < v.position

\* The chaincode is back with its first owner, after another has voted for it.
NeverReturns ==
    ~(move.number = 3 /\ \E block \in Blocks : voter[giver][block] # giver)
=============================================================================
