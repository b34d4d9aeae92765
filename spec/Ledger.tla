------------------------------- MODULE Ledger -------------------------------
(***************************************************************************)
(* The vocabulary of every model: transactions, and entries of the state.  *)
(*                                                                         *)
(* Positions, blocks, keys, values, policies and ids are positive numbers, *)
(* and 0 always means "none". A transaction's position is its place in the *)
(* whole ledger, and is also the version of what it writes. Keys are       *)
(* numbered in byte order, and each belongs to one namespace.              *)
(*                                                                         *)
(* Cryptography is left out. A transaction states how its signatures would *)
(* fare under each configuration and policy, and the models work out which *)
(* of those apply to it.                                                   *)
(***************************************************************************)
EXTENDS Integers, Sequences

(*
  @typeAlias: entry = { version: Int, value: Int, policy: Int, expires: Int };
  @typeAlias: read = { key: Int, version: Int };
  @typeAlias: range = { first: Int, last: Int, found: Set($read) };
  @typeAlias: write = { key: Int, value: Int, policy: Int, blocksToLive: Int };
  @typeAlias: part = {
      namespace: Str, invoked: Bool, definition: Set(Int), unusable: Set(Int), unmet: Set(Int),
      reads: Set($read), ranges: Set($range), hashedReads: Set($read), writes: Set($write) };
  @typeAlias: tx = {
      position: Int, block: Int, id: Int, isConfig: Bool, revokedIn: Set(Int),
      envelope: Str, structure: Str, writeSet: Str, parts: Seq($part) };
*)
LedgerTypes == TRUE

None == 0

\* @type: Set(Int) => Int;
Max(numbers) == CHOOSE n \in numbers : \A m \in numbers : m <= n

\* Marks a function on all the keys. PipelineTrace has TLC keep those as arrays.
\* @type: (Int -> a) => (Int -> a);
Indexed(byKey) == byKey

-----------------------------------------------------------------------------
(* What the state holds for one key. `policy` is its key-level endorsement *)
(* policy. `expires` is the last block that can see it, for private data.  *)

\* @type: $entry;
Absent == [version |-> None, value |-> None, policy |-> None, expires |-> None]

\* @type: $entry => Bool;
Exists(entry) == entry.version # None

-----------------------------------------------------------------------------
(* A read-write set. A write gives the value and the policy each a new     *)
(* number, or removes it (None), or leaves it alone (Keep). To remove the  *)
(* value is to delete the key.                                             *)

Keep == -1

\* Removes a key's policy without counting as a write of it. Fabric does this to
\* a key whose value one transaction lists twice.
Lose == -2

\* @type: (Int, Int, Int) => $write;
Write(key, value, policy) ==
    [key |-> key, value |-> value, policy |-> policy, blocksToLive |-> None]

Put(key, value)        == Write(key, value, Keep)
Delete(key)            == Write(key, None, Keep)
SetPolicy(key, policy) == Write(key, Keep, policy)

\* @type: (Int, Int) => $read;
Read(key, version) == [key |-> key, version |-> version]

\* Both bounds are included: a scan that ran to its end stops short of its end
\* key, and one that was cut short covers it.
\* @type: (Int, Int, Set($read)) => $range;
Range(first, last, found) == [first |-> first, last |-> last, found |-> found]

\* @type: ($range, Int) => Bool;
Covers(range, key) == range.first <= key /\ key <= range.last

-----------------------------------------------------------------------------
(* What a transaction does in one namespace. Build one with EXCEPT.        *)

\* @type: Str => $part;
EmptyPart(namespace) == [
    namespace   |-> namespace,
    invoked     |-> TRUE, \* The header names this chaincode.
    definition  |-> {},   \* The keys that define it; none if it is built in.
    unusable    |-> {},   \* The values of those keys that name no plug-in or policy.
    unmet       |-> {},   \* The policies that the endorsements do not satisfy.
    reads       |-> {},
    ranges      |-> {},
    hashedReads |-> {},
    writes      |-> {} ]  \* At most one for each key, public or hashed.

\* A namespace that is only read needs no definition and no endorsement.
\* @type: $part => Bool;
NeedsEndorsement(part) == part.invoked \/ part.writes # {}

-----------------------------------------------------------------------------
(* A well-formed transaction. The three codes are the results of the       *)
(* checks that need no state. A configuration transaction is alone in its  *)
(* block, and that block's number names the configuration.                 *)

Valid == "VALID"

\* @type: (Int, Int, Seq($part)) => $tx;
Transaction(position, block, parts) == [
    position  |-> position,
    block     |-> block,
    id        |-> None,   \* None is never a duplicate.
    isConfig  |-> FALSE,
    revokedIn |-> {},     \* The configurations that reject its creator.
    envelope  |-> Valid,  \* Headers, the form of the id, the proposal hash.
    structure |-> Valid,  \* The chaincode action and its read-write set.
    writeSet  |-> Valid,  \* The state database can store what it writes.
    parts     |-> parts ] \* In the order of the read-write set.

\* @type: $tx => Set($part);
PartsOf(tx) == {tx.parts[i] : i \in DOMAIN tx.parts}

\* @type: $tx => Set($write);
WritesOf(tx) == UNION {part.writes : part \in PartsOf(tx)}

\* @type: Set($write) => Set(Int);
KeysOf(writes) == {write.key : write \in writes}
=============================================================================
