-- spark-waste: each spark is of a copy of the work, which nothing refers to. Run with -N2 -A8m.
import Data.List (foldl')
import GHC.Conc

{-# NOINLINE steps #-}
steps :: Integer -> Int
steps 1 = 0
steps n = 1 + steps (if even n then n `div` 2 else 3 * n + 1)

main :: IO ()
main = print (foldl' (\total n -> Just (steps n) `seq` (steps (n + 1) `par` total + steps n)) 0 [1 .. 40000])
