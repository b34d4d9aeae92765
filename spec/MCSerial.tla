------------------------------ MODULE MCSerial ------------------------------
(***************************************************************************)
(* Serial is the yardstick, so it has nothing to be compared with. These   *)
(* worked examples pin it to the rules of Fabric that are easiest to get   *)
(* wrong. Traces of ledgers that real peers wrote test it further.         *)
(***************************************************************************)
EXTENDS Serial

VARIABLE
    \* @type: Int;
    example

Keys == 1..3
Chaincode == 3 \* The key that holds a definition.

Mvcc        == "MVCC_READ_CONFLICT"
Phantom     == "PHANTOM_READ_CONFLICT"
NotEndorsed == "ENDORSEMENT_POLICY_FAILURE"
Duplicate   == "DUPLICATE_TXID"
Undefined   == "INVALID_CHAINCODE"

Nothing          == EmptyPart("a")
Writing(write)   == [Nothing EXCEPT !.writes = {write}]
Reading(key, at) == [Nothing EXCEPT !.reads = {Read(key, at)}]
Scanning(found)  == [Nothing EXCEPT !.ranges = {Range(1, 2, found)}]
Private          == Writing([Put(1, 1) EXCEPT !.blocksToLive = 1])
Invoking         == [Nothing EXCEPT !.definition = {Chaincode}]

\* @type: ($part, Int) => $part;
Failing(part, policy) == [part EXCEPT !.unmet = {policy}]
\* @type: $part => $part;
Stale(part) == [part EXCEPT !.reads = {Read(2, 99)}]

\* @type: (Int, Int, $part) => $tx;
Tx(position, block, part) == Transaction(position, block, <<part>>)
\* @type: $tx => $tx;
SameId(tx) == [tx EXCEPT !.id = 7]

\* @type: (Seq($tx), Seq(Str)) => { ledger: Seq($tx), codes: Seq(Str) };
Gives(ledger, codes) == [ledger |-> ledger, codes |-> codes]

\* @type: Seq({ ledger: Seq($tx), codes: Seq(Str) });
Examples == <<
    \* Deleting an absent key fails a read of it in that block, but no range.
    Gives(<<Tx(1, 1, Writing(Delete(1))), Tx(2, 1, Reading(1, None)),
            Tx(3, 1, Scanning({})), Tx(4, 2, Reading(1, None))>>,
          <<Valid, Mvcc, Valid, Valid>>),
    \* An update inside a range is a phantom too.
    Gives(<<Tx(1, 1, Writing(Put(2, 1))), Tx(2, 2, Scanning({Read(2, 1)})),
            Tx(3, 2, Writing(Put(2, 1))), Tx(4, 2, Scanning({Read(2, 1)}))>>,
          <<Valid, Valid, Valid, Phantom>>),
    \* A policy change that fails on its reads still blocks the key in its block.
    Gives(<<Tx(1, 1, Stale(Writing(Write(1, 1, 5)))), Tx(2, 1, Writing(Put(1, 1))),
            Tx(3, 2, Failing(Writing(Put(1, 1)), 5))>>,
          <<Mvcc, NotEndorsed, Valid>>),
    \* A key's policy replaces the namespace's, survives a new value, and
    \* outlives the key until the block ends.
    Gives(<<Tx(1, 1, Writing(Write(1, 1, 5))), Tx(2, 2, Failing(Writing(Put(1, 2)), None)),
            Tx(3, 3, Writing(Delete(1))), Tx(4, 3, Failing(Writing(Put(1, 3)), 5)),
            Tx(5, 4, Failing(Writing(Put(1, 3)), 5))>>,
          <<Valid, Valid, Valid, NotEndorsed, Valid>>),
    \* A policy alone does nothing to an absent key, and moves an existing one's version.
    Gives(<<Tx(1, 1, Writing(SetPolicy(1, 5))), Tx(2, 1, Reading(1, None)),
            Tx(3, 2, Writing(Put(1, 1))), Tx(4, 2, Writing(SetPolicy(1, 5))),
            Tx(5, 3, Reading(1, 4))>>,
          <<Valid, Valid, Valid, Valid, Valid>>),
    \* A definition governs from the next block.
    Gives(<<Tx(1, 1, Writing(Put(Chaincode, 5))), Tx(2, 1, Invoking),
            Tx(3, 2, Writing(Put(Chaincode, 6))), Tx(4, 2, Failing(Invoking, 6)),
            Tx(5, 3, Failing(Invoking, 6))>>,
          <<Valid, Undefined, Valid, Valid, NotEndorsed>>),
    \* Within a block the first endorsed copy of an id holds it.
    Gives(<<SameId(Tx(1, 1, Failing(Nothing, None))), SameId(Tx(2, 1, Stale(Nothing))),
            SameId(Tx(3, 1, Nothing)), SameId(Tx(4, 1, Failing(Nothing, None)))>>,
          <<NotEndorsed, Mvcc, Duplicate, NotEndorsed>>),
    \* Across blocks any copy uses it up.
    Gives(<<SameId(Tx(1, 1, Failing(Nothing, None))), SameId(Tx(2, 2, Failing(Nothing, None)))>>,
          <<NotEndorsed, Duplicate>>),
    \* With one block to live, data written in block 1 is last seen in block 3.
    Gives(<<Tx(1, 1, Private), Tx(2, 2, Nothing), Tx(3, 3, Reading(1, 1)),
            Tx(4, 4, Reading(1, 1)), Tx(5, 4, Reading(1, None))>>,
          <<Valid, Valid, Valid, Mvcc, Valid>>),
    \* Policies come before reads, and an earlier namespace before a later one.
    Gives(<<Transaction(1, 1, <<Stale(Nothing), Failing(EmptyPart("b"), None)>>),
            Transaction(2, 1, <<Scanning({Read(1, 99)}), Stale(EmptyPart("b"))>>)>>,
          <<NotEndorsed, Phantom>>),
    \* A configuration governs from the next block.
    Gives(<<[Tx(1, 1, Nothing) EXCEPT !.revokedIn = {2}],
            [Transaction(2, 2, <<>>) EXCEPT !.isConfig = TRUE],
            [Tx(3, 3, Nothing) EXCEPT !.revokedIn = {2}]>>,
          <<Valid, Valid, "BAD_CREATOR_SIGNATURE">>)
>>

Init == example \in DOMAIN Examples
Next == UNCHANGED example

ExamplesHold == SerialCodes(Keys, Examples[example].ledger) = Examples[example].codes
=============================================================================
