---------------------------- MODULE PipelinePlay ----------------------------
(***************************************************************************)
(* Behaviours of Pipeline for the Rust state machine to follow. TLC's      *)
(* simulator walks at random over random ledgers, and prints each walk.    *)
(*                                                                         *)
(* Pipeline lets the scheduler hand out any batch that is safe. The code   *)
(* hands out the oldest such transactions, up to a limit, so these walks   *)
(* do too. The code must then give exactly the same batches.               *)
(***************************************************************************)
EXTENDS Pipeline, FiniteSets, TLC

VARIABLES
    batches, \* Those that workers hold.
    steps    \* The walk so far.

NothingStored == [key \in Keys |-> Absent]

Few(things) == {RandomElement(things) : i \in 1..RandomElement(0..2)}

RandomTx(p, block) ==
    [Transaction(p, block, <<[EmptyPart("a") EXCEPT
        !.definition = IF RandomElement(1..4) = 1 THEN {1} ELSE {},
        !.reads      = {Read(key, None) : key \in Few(Keys)},
        !.ranges     = IF RandomElement(1..4) > 1 THEN {}
                       ELSE {Range(RandomElement(Keys), RandomElement(Keys), {})},
        !.writes     = {Put(key, p) : key \in Few(Keys)}]>>)
     EXCEPT !.id = RandomElement(Ids)]

RandomLedger(i) ==
    [p \in Positions |-> RandomTx(p, 1 + ((p - 1) * Cardinality(Blocks)) \div Cardinality(Positions))]

PlayInit == ledger \in {RandomLedger(i) : i \in 1..100} /\ Idle /\ batches = {} /\ steps = <<>>

\* All that one batch could hold. Edges point backwards, so one pass in order finds it.
Eligible ==
    LET Add(found, p) ==
            IF status[p] = "waiting" /\ \A q \in waitsFor[p] : status[q] = "finished" \/ q \in found
            THEN found \cup {p} ELSE found
    IN  FoldLeft(Add, {}, [p \in Positions |-> p])

Oldest(txs, limit) == {p \in txs : Cardinality({q \in txs : q <= p}) <= limit}

\* With each step goes what the scheduler must offer after it.
Log(action, number, batch) ==
    steps' = Append(steps, [
        action     |-> action, number |-> number, batch |-> batch,
        isIdle     |-> Eligible' = {},
        mayAdmit   |-> (admitted + 1 \in Blocks /\ preparedUnder[admitted + 1] # NotPrepared)',
        mayCommit  |-> (evicted < committed \/ IsCommitting(committed + 1))'])

HasTaken(action) == \E i \in DOMAIN steps : steps[i].action = action

Walk ==
    \/ \E block \in Blocks :
           /\ UNCHANGED batches
           /\ \/ Prepare(block) /\ Log("Prepare", block, {})
              \/ Admit(block) /\ Log("Admit", block, {})
              \/ Evict(block) /\ Log("Evict", block, {})
    \/ \E limit \in {1, 2, 3, 100}, batch \in {Eligible} :
           /\ Dispatch(Oldest(batch, limit)) /\ Log("Dispatch", limit, Oldest(batch, limit))
           /\ batches' = batches \cup {Oldest(batch, limit)}
    \/ \E batch \in batches : Finish(batch) /\ Log("Finish", 0, batch) /\ batches' = batches \ {batch}
    \/ /\ committed > 0 /\ ~HasTaken("Restart")
       /\ Restart /\ Log("Restart", durable, {}) /\ batches' = {}
    \* The state machine hears nothing of these.
    \/ /\ UNCHANGED <<batches, steps>>
       /\ \/ \E p \in Positions : Decide(p)
          \/ Expose(committed + 1, UpdatedIn(committed + 1)) /\ store' # store
          \/ Commit(committed + 1) \/ Checkpoint(committed)

PlayNext ==
    IF \E block \in Blocks : block > evicted THEN Walk
    ELSE PrintT(<<"walk", [ledger |-> ledger, steps |-> steps]>>) /\ FALSE
=============================================================================
