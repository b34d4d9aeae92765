---------------------------- MODULE PipelineTrace ----------------------------
(***************************************************************************)
(* Checks a recorded run against Pipeline. Each event takes the action of  *)
(* the same name, which must be enabled and must have the recorded effect. *)
(* An event fixes the next state, so there is one path, and the run        *)
(* conforms if that path takes in every event.                             *)
(*                                                                         *)
(* `fabreplay trace check` writes the module Recording, once for each      *)
(* window of a trace. The one in this folder is a small example.           *)
(***************************************************************************)
\* TLC works constants out in order, so the recording comes before all that uses it.
EXTENDS Recording, Pipeline, FiniteSets, TLC

VARIABLE cursor \* The next event.

Cursor == cursor \* It alone tells the states of the path apart.

-----------------------------------------------------------------------------
(* What a worker saw: <<kind, key, writer>> in the dirty state, and        *)
(* <<kind, key, entry>> in the store, or <<"id", id, whether it is used>>. *)
(* A scan sees only versions: <<"scan", key, version>> in either place.    *)

Asked(p, look)   == Ask(p, IF look[1] = "scan" THEN "latest" ELSE look[1], look[2])
AllAsked(event)  == {Asked(event.tx, look) : look \in event.looks}

\* An id from before the window was in the dirty state by way of blocks that the
\* window leaves out. It is a duplicate whatever the dirty state says.
DirtyLook(p, look) ==
    IF look[1] = "id" /\ look[2] \in StartIds THEN look[3] ELSE InDirty(Asked(p, look))

StoreLook(p, look) ==
    LET writer == InStore(Asked(p, look))
        entry  == EntryIn(BlockOf(p), look[2], writer)
    IN  CASE look[1] = "id"   -> look[2] \in StartIds \/ writer # None
          [] look[1] = "scan" -> entry.version
          [] OTHER            -> entry

\* The recorded looks that the model answers otherwise, each with that answer.
Differing(event, Look(_, _)) ==
    {<<look[1], look[2], Look(event.tx, look)>> :
        look \in {l \in event.looks : Look(event.tx, l) # l[3]}}

\* The code leaves out two holds on an id that cannot matter: a configuration is
\* alone in its block, and the id of a duplicate is held already.
Told(p, result) ==
    [code    |-> result.code,
     updates |-> {<<key, result.updates[key]>> : key \in DOMAIN result.updates},
     blocks  |-> result.blocks,
     holdsId |-> result.holdsId /\ ~ledger[p].isConfig /\ result.code # "DUPLICATE_TXID"]

-----------------------------------------------------------------------------
(* Each window ends by running Serial itself on the same transactions.     *)

UnlikeSerial ==
    LET IsAdmitted(tx) == tx.block <= admitted
    IN  UNION {{<<p, codes[p]>> : p \in {q \in Positions : IsDecided(q) /\ results[q].code # codes[q]}} :
                  codes \in {Run(Start, SelectSeq(ledger, IsAdmitted)).codes}}

Reads(event, Action(_, _), Look(_, _)) ==
    \E asked \in {AllAsked(event)} : Action(event.tx, asked) /\ Differing(event, Look) = {}

Take(event) ==
    CASE event.action = "Configure"  -> Configure(event.block)
      [] event.action = "Prepare"    -> Prepare(event.block) /\ preparedUnder'[event.block] = event.config
      [] event.action = "Admit"      -> Admit(event.block)
      [] event.action = "Dispatch"   -> Dispatch(event.batch)
      [] event.action = "ReadDirty"  -> Reads(event, ReadDirty, DirtyLook)
      [] event.action = "ReadStore"  -> Reads(event, ReadStore, StoreLook)
      [] event.action = "Decide"     -> Decide(event.tx) /\ Told(event.tx, results'[event.tx]) = event.result
      [] event.action = "Finish"     -> Finish(event.batch)
      [] event.action = "Expose"     -> Expose(event.block, event.keys)
      [] event.action = "Commit"     -> Commit(event.block)
      [] event.action = "Evict"      -> Evict(event.block)
      [] event.action = "Checkpoint" -> Checkpoint(event.block)
      [] event.action = "Restart"    -> Restart /\ committed' = event.block
      [] event.action = "End"        -> committed = event.block /\ UNCHANGED vars
      [] event.action = "Compare"    -> UnlikeSerial = {} /\ UNCHANGED vars
      [] OTHER                       -> FALSE \* It names a block or transaction that is not there.

-----------------------------------------------------------------------------
(* Where the path ends, what the model allowed is printed for the user.    *)

Standing(p) == <<p, status[p], {q \in waitsFor[p] : status[q] # "finished"}>>

Allowed(event) ==
    LET Is(actions) == event.action \in actions
        ofWorker    == Is({"ReadDirty", "ReadStore", "Decide"})
        inHand      == ofWorker /\ IsInHand(event.tx)
        txs         == IF ofWorker THEN {event.tx}
                       ELSE IF Is({"Dispatch", "Finish"}) THEN event.batch
                       ELSE IF Is({"Expose", "Commit"}) THEN TxsOf(event.block)
                       ELSE {}
    IN  [event     |-> cursor,
         admitted  |-> admitted, committed |-> committed, evicted |-> evicted, durable |-> durable,
         configured |-> configured,
         prepared  |-> {b \in Blocks : b > admitted /\ preparedUnder[b] # NotPrepared},
         standings |-> {Standing(p) : p \in txs},
         inHand    |-> inHand,
         foreign   |-> IF inHand /\ ~Is({"Decide"})
                       THEN {<<q.kind, q.key>> : q \in AllAsked(event) \ QuestionsOf(event.tx)} ELSE {},
         looks     |-> IF inHand /\ Is({"ReadDirty"}) THEN Differing(event, DirtyLook)
                       ELSE IF inHand /\ Is({"ReadStore"}) THEN Differing(event, StoreLook) ELSE {},
         results   |-> IF inHand /\ Is({"Decide"})
                       THEN {Told(event.tx, Judge(ViewOf(event.tx), ledger[event.tx]))} ELSE {},
         serial    |-> IF Is({"Compare"}) THEN UnlikeSerial ELSE {}]

\* TLC tries the two disjuncts in order, and register 1 tells the second whether
\* the first succeeded. Reporting a deadlock instead would print every state.
TraceInit == ledger = RecordedLedger /\ Idle /\ cursor = 1 /\ TLCSet(1, 0)

TraceNext ==
    /\ cursor \in DOMAIN Events
    /\ \/ Take(Events[cursor]) /\ cursor' = cursor + 1 /\ TLCSet(1, cursor)
       \/ TLCGet(1) # cursor /\ PrintT(<<"refused", Allowed(Events[cursor])>>) /\ FALSE

-----------------------------------------------------------------------------
(* Tables that TLC works out once, in place of searches of the ledger.     *)

RecordedWhere(Test(_)) == {p \in Positions : Test(RecordedLedger[p])}

\* The same function on 1..n, as a tuple. TLC searches any other from its start.
AsTuple(f) == f \o <<>>

WrittenTable == AsTuple([p \in Positions |-> KeysOf(WritesOf(RecordedLedger[p]))])
\* By way of groups of keys, so that each key is tried with few transactions.
Group(key)   == key \div 64
GroupsTable  == AsTuple([p \in Positions |-> {Group(key) : key \in WrittenTable[p]}])
NearbyTable  == [g \in {Group(key) : key \in Keys} |-> {p \in Positions : g \in GroupsTable[p]}]
WritersTable == AsTuple([key \in Keys |-> {p \in NearbyTable[Group(key)] : key \in WrittenTable[p]}])
TxsTable     == [block \in Blocks |-> RecordedWhere(LAMBDA tx : tx.block = block)]
UsesTable    == [id \in Ids |-> RecordedWhere(LAMBDA tx : tx.id = id)]
ConfigTable  == {RecordedLedger[p].block : p \in RecordedWhere(LAMBDA tx : tx.isConfig)}

\* TLC works a constant's replacement out at each use, so these only name a value.
KnownState          == RecordedState
KnownStartIds       == RecordedStartIds
KnownWrittenKeys(p) == WrittenTable[p]
KnownWritersOf(key) == WritersTable[key]
KnownTxsOf(block)   == TxsTable[block]
KnownUsesOf(id)     == UsesTable[id]
KnownConfigBlocks   == ConfigTable

(* The same answers as Pipeline's, without comparing each key of a long    *)
(* scan with every other. Counting a set sorts it, for binary search.      *)

QuickIncludes(all, some) == \E sorted \in {all} : Cardinality(sorted) >= 0 /\ some \subseteq sorted

QuickSeenOr(seen, question, now) ==
    IF Sight(question, now) \in seen \/ \A sight \in seen : sight.question # question THEN now
    ELSE (CHOOSE sight \in seen : sight.question = question).writer
=============================================================================
