-- gc-bound: three threads sort lists that outlive a small nursery. Run with -N2 -A512k.
import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.List (sort)

main :: IO ()
main = do
  done <- newEmptyMVar
  forM_ [1 .. 3 :: Int] $ \t -> forkIO $ do
    forM_ [1 .. 6] $ \i -> evaluate (sum (sort [(k * 7919 + t * i) `mod` 10007 | k <- [1 .. 14000]]))
    putMVar done ()
  replicateM_ 3 (takeMVar done)
